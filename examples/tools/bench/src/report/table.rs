//! Markdown tables, padded so that they read well in a terminal too.

use tabled::builder::Builder;
use tabled::settings::Style;

use super::{quantity, target_text};
use crate::results::{Results, Row};
use crate::server::Contender;

const COLUMNS: usize = 7;
const HEADINGS: [&str; COLUMNS] =
    ["Measure", "lastcall", "hyper", "axum", "÷ hyper", "÷ axum", "Target"];
const FILE_HEADINGS: [&str; COLUMNS] =
    ["Serving files", "lastcall", "nginx", "lighttpd", "h2o", "÷ best", "Target"];

type Cells = [String; COLUMNS];

pub fn render(results: &Results) -> String {
    let (general, files) = results.by_table();
    let tables = table(HEADINGS, &general, cells) + &table(FILE_HEADINGS, &files, file_cells);

    let verdicts: Vec<bool> = results.rows.iter().filter_map(Row::meets_target).collect();
    let met = verdicts.iter().filter(|&&met| met).count();
    format!("{tables}Targets met: {met} of {}.\n", verdicts.len())
}

/// A table and a blank line, or nothing if there are no rows.
fn table(headings: [&str; COLUMNS], rows: &[&Row], cells: fn(&Row) -> Cells) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut lines = Builder::from_iter(rows.iter().copied().map(cells));
    lines.insert_record(0, headings);
    format!("{}\n\n", lines.build().with(Style::markdown()))
}

fn cells(row: &Row) -> Cells {
    let [ours, hyper, axum] = Contender::FRAMEWORKS.map(|contender| figure(row, contender));
    let [to_hyper, to_axum] = [Contender::Hyper, Contender::Axum]
        .map(|other| row.ratio(other).map(ratio_text).unwrap_or_default());
    [row.metric.label.clone(), ours, hyper, axum, to_hyper, to_axum, verdict(row)]
}

fn file_cells(row: &Row) -> Cells {
    let [ours, nginx, lighttpd, h2o] = Contender::FILE_SERVERS.map(|server| figure(row, server));
    let to_best = row.ratio_to_best_peer().map(ratio_text).unwrap_or_default();
    [row.metric.label.clone(), ours, nginx, lighttpd, h2o, to_best, verdict(row)]
}

fn verdict(row: &Row) -> String {
    match target_text(row).zip(row.meets_target()) {
        Some((target, true)) => format!("{target}: met"),
        Some((target, false)) => format!("{target}: **missed**"),
        None => String::new(),
    }
}

fn ratio_text(ratio: f64) -> String {
    if ratio < 0.1 { format!("{ratio:.3}") } else { format!("{ratio:.2}") }
}

fn figure(row: &Row, contender: Contender) -> String {
    let Some(summary) = row.summary(contender) else { return String::new() };
    let median = quantity(summary.median, row.metric.unit);
    if summary.min == summary.max {
        return median;
    }
    format!("{median} ±{:.0}%", summary.spread() * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::tests::{beside_peers, results};
    use crate::results::{Target, Unit};

    #[test]
    fn files_have_a_table_of_their_own() {
        let files = beside_peers(Target::BestPeer, Unit::Micros, &[4.0]);
        assert_eq!(
            file_cells(&files.rows[0]),
            ["File", "4.00 µs", "9.00 µs ±11%", "5.00 µs ±20%", "", "0.80", "≤ best: met"]
        );
        assert!(!render(&files).contains("hyper"));

        let mut both = results(Target::NoWorse, &[1.0], &[1.0]);
        assert!(!render(&both).contains("nginx"));
        both.rows.extend(files.rows);
        let text = render(&both);
        assert!(text.contains("|\n\n| Serving files |"), "{text}");
        assert!(text.ends_with("Targets met: 2 of 2.\n"), "{text}");
    }

    #[test]
    fn a_row_has_medians_spread_ratio_and_verdict() {
        let results = results(Target::OfHyper(0.7), &[2.7, 3.0, 3.3], &[4.0]);
        assert_eq!(
            cells(&results.rows[0]),
            ["CPU", "3.00 µs ±10%", "4.00 µs", "", "0.75", "", "≤ 0.7 of hyper: **missed**"]
        );
        assert!(render(&results).ends_with("|\n\nTargets met: 0 of 1.\n"));
    }
}
