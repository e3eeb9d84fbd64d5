//! Traces as one page that plays them. The page's own source is in `player/`; this puts it in one
//! file, together with the data.

use anyhow::Result;
use serde_json::{Value, json};

use crate::chart::{Chart, Window};
use crate::diagram;
use crate::lane::Lane;
use crate::scale::Scale;
use crate::text::sets_direction;
use crate::trace::Trace;

const PAGE: &str = include_str!("../player/index.html");
const STYLE: &str = include_str!("../player/player.css");
/// In the order in which the page names them.
const SCRIPTS: [(&str, &str); 7] = [
    ("dom.js", include_str!("../player/dom.js")),
    ("replay.js", include_str!("../player/replay.js")),
    ("words.js", include_str!("../player/words.js")),
    ("panels.js", include_str!("../player/panels.js")),
    ("diagram.js", include_str!("../player/diagram.js")),
    ("timeline.js", include_str!("../player/timeline.js")),
    ("controls.js", include_str!("../player/controls.js")),
];

/// How finely a lane is drawn. It bounds the page's elements, however long the trace.
const COLUMNS: usize = 500;
const TICK_GAP: usize = 50;

/// One of the traces that the page offers.
pub struct Run {
    pub title: String,
    pub trace: Trace,
}

/// `window` chooses the times for the timeline's closer view.
pub fn write(runs: &[Run], window: Window) -> Result<String> {
    let runs = runs.iter().map(|run| describe(run, window)).collect::<Result<Vec<_>>>()?;
    let data = Value::from_iter([("diagram", diagram::describe()), ("runs", runs.into())]);
    // With no `<`, nothing that a client sent can end the element or begin a comment in it.
    let data = data.to_string().replace('<', "\\u003c").replace(sets_direction, "?");

    let link = r#"<link rel="stylesheet" href="player.css">"#;
    let mut page = PAGE.replace(link, &format!("<style>\n{STYLE}</style>"));
    for (name, script) in SCRIPTS {
        let tag = format!(r#"<script src="{name}">"#);
        page = page.replace(&tag, &format!("<script>\n{script}"));
    }
    // Last, so that no text in the data is taken for a part of the page.
    Ok(page.replacen("{/* the traces */}", &data, 1))
}

fn describe(Run { title, trace }: &Run, window: Window) -> Result<Value> {
    let whole = Chart::new(trace, Window { from: Some(0.0), to: None })?;
    let closer = Chart::new(trace, window)?;
    let is_closer = (closer.from, closer.to) != (whole.from, whole.to);
    let views: Vec<_> = [&whole].into_iter().chain(is_closer.then_some(&closer)).collect();
    let mut run = json!({
        "title": title,
        "dropped": trace.dropped,
        "wholeFrom": (trace.whole_from * 1000.0).round(),
        "end": (trace.end * 1000.0).round(),
        "views": views.into_iter().map(view).collect::<Vec<_>>(),
    });
    run["records"] = trace.records.iter().map(|it| it.members().clone()).collect();
    Ok(run)
}

/// The chart that the terminal and the picture draw, in columns. Its times are microseconds.
fn view(chart: &Chart) -> Value {
    let scale = Scale::new(chart, COLUMNS);
    let lanes = chart.sections.iter().flat_map(|(section, lanes)| {
        let scale = &scale;
        lanes.iter().map(move |it| {
            json!({ "section": section, "label": it.label, "note": it.note, "bars": bars(scale, it) })
        })
    });
    let marks = chart.marks.iter().map(|it| json!([scale.column(it.at), it.label]));
    json!({
        "columns": COLUMNS,
        "from": scale.time(0) * 1000.0,
        "to": scale.time(COLUMNS) * 1000.0,
        "lanes": lanes.collect::<Vec<_>>(),
        "marks": marks.collect::<Vec<_>>(),
        "ticks": scale.ticks(TICK_GAP),
        "legend": chart.looks().iter().map(|it| (format!("{it:?}"), it.meaning())).collect::<Vec<_>>(),
    })
}

/// The first column, the width and the look of each stretch of a lane.
fn bars(scale: &Scale, lane: &Lane) -> Vec<(usize, usize, String)> {
    let (looks, mut column) = (scale.looks(lane), 0);
    let stretches = looks.chunk_by(|a, b| a == b).filter_map(|run| {
        column += run.len();
        Some((column - run.len(), run.len(), format!("{:?}", run[0]?)))
    });
    stretches.collect()
}
