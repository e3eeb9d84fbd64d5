//! Every sample, for programs to read, and for `--from` to report again.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::aims;
use crate::aims::Aim;
use crate::contender::Contender;
use crate::results::{Metric, Precision, Results, Row, Table, Verdict};
use crate::rig::Setup;

pub fn render(setup: &Setup, results: &Results) -> String {
    let (files, general): (Vec<_>, _) =
        results.rows.iter().partition(|row| row.metric.table == Table::Files);
    let mut report = json!(setup);
    report["figures"] = general.into_iter().map(figure).collect();
    report["files"] = files.into_iter().map(file_figure).collect();
    format!("{report:#}\n")
}

fn file_figure(row: &Row) -> Value {
    let (mut figure, best) = (figure(row), row.best_peer());
    figure["best_peer"] = json!(best);
    figure["ratio_to_best_peer"] = json!(best.and_then(|best| Some(row.ratio(best)?.estimate)));
    figure
}

fn figure(row: &Row) -> Value {
    let server = |(&contender, samples): (&Contender, &Vec<f64>)| {
        let (summary, ratio) = (row.summary(contender)?, row.ratio(contender));
        let figures = json!({
            "median": summary.median,
            "spread": summary.spread(),
            "lastcall_ratio": ratio.map(|ratio| ratio.estimate),
            "interval": ratio.and_then(|ratio| ratio.interval),
            "verdict": row.verdict(contender).map(Verdict::word),
            "samples": samples,
        });
        Some((contender.name().to_owned(), figures))
    };
    let aim = Aim::of(row);
    json!({
        "label": row.metric.label,
        "unit": row.metric.unit,
        "table": row.metric.table,
        "precision": row.precision,
        "servers": row.samples.iter().filter_map(server).collect::<Map<_, _>>(),
        "target": aim.map(|aim| aims::text(row, aim)),
        "met": aim.and_then(|aim| aim.is_met(row)),
    })
}

/// What [`parse`] reads. All the rest follows from the samples.
#[derive(Deserialize)]
struct Saved {
    #[serde(flatten)]
    setup: Setup,
    figures: Vec<SavedRow>,
    files: Vec<SavedRow>,
}

#[derive(Deserialize)]
struct SavedRow {
    #[serde(flatten)]
    metric: Metric,
    precision: Precision,
    servers: BTreeMap<Contender, SavedServer>,
}

#[derive(Deserialize)]
struct SavedServer {
    samples: Vec<f64>,
}

pub fn parse(text: &str) -> Result<(Setup, Results)> {
    let Saved { setup, figures, files } = serde_json::from_str(text)?;
    let row = |SavedRow { metric, precision, servers }| {
        let samples = servers.into_iter().map(|(name, server)| (name, server.samples)).collect();
        Row { metric, precision, samples }
    };
    Ok((setup, Results { rows: figures.into_iter().chain(files).map(row).collect() }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contender::Contender::{Lastcall, May};
    use crate::report::for_terminal;
    use crate::results::Unit;
    use crate::results::tests::{NGINX, row};

    #[test]
    fn a_saved_run_gives_the_same_report() {
        let counts = [(Lastcall, &[3.0][..]), (May, &[0.0])];
        let exact = row(Table::Anatomy, "Instructions", Unit::Count, &counts);
        let times = [(Lastcall, &[0.1 + 0.2, 1.0][..]), (NGINX, &[2.0, 3.0])];
        let file = row(Table::Files, "File", Unit::Micros, &times);
        let results = Results { rows: vec![Row { precision: Precision::Exact, ..exact }, file] };
        let setup = Setup { rounds: 2, hardware: "abacus".to_owned(), ..Setup::default() };

        let saved = render(&setup, &results);
        assert!(saved.contains(r#""target": "≤ 1.5 × may_minihttp""#), "{saved}");
        let (read_setup, read) = parse(&saved).unwrap();
        assert_eq!(render(&read_setup, &read), saved);
        assert_eq!(for_terminal(&read_setup, &read), for_terminal(&setup, &results));
    }
}
