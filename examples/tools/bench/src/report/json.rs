//! Every sample, for programs to read.

use serde_json::{Map, Value, json};

use super::target_text;
use crate::results::{Results, Row};
use crate::rig::Setup;
use crate::server::Contender;

pub fn render(setup: &Setup, results: &Results) -> String {
    let (general, files) = results.by_table();
    let report = json!({
        "hardware": setup.hardware,
        "versions": setup.versions,
        "rounds": setup.rounds,
        "figures": general.into_iter().map(figure).collect::<Value>(),
        "files": files.into_iter().map(file_figure).collect::<Value>(),
    });
    format!("{report:#}\n")
}

fn file_figure(row: &Row) -> Value {
    let mut figure = figure(row);
    figure["best_peer"] = json!(row.best_peer().map(Contender::name));
    figure["ratio_to_best_peer"] = json!(row.ratio_to_best_peer());
    figure
}

fn figure(row: &Row) -> Value {
    let server = |(&contender, samples): (&Contender, &Vec<f64>)| {
        let summary = row.summary(contender)?;
        let figures = json!({
            "median": summary.median,
            "spread": summary.spread(),
            "lastcall_ratio": row.ratio(contender),
            "samples": samples,
        });
        Some((contender.name().to_owned(), figures))
    };
    json!({
        "label": row.metric.label,
        "unit": row.metric.unit.symbol().trim(),
        "servers": row.samples.iter().filter_map(server).collect::<Map<_, _>>(),
        "target": target_text(row),
        "met": row.meets_target(),
    })
}
