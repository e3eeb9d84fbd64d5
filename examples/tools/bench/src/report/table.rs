//! A Markdown table, padded so that it reads well in a terminal too.

use tabled::builder::Builder;
use tabled::settings::Style;

use super::{quantity, target_text};
use crate::results::{Results, Row};
use crate::server::Contender;

const COLUMNS: usize = 7;
const HEADINGS: [&str; COLUMNS] =
    ["Measure", "lastcall", "hyper", "axum", "÷ hyper", "÷ axum", "Target"];

pub fn render(results: &Results) -> String {
    let mut lines = Builder::from_iter(results.rows.iter().map(cells));
    lines.insert_record(0, HEADINGS);
    let mut table = lines.build();
    table.with(Style::markdown());

    let verdicts: Vec<bool> = results.rows.iter().filter_map(Row::meets_target).collect();
    let met = verdicts.iter().filter(|&&met| met).count();
    format!("{table}\n\nTargets met: {met} of {}.\n", verdicts.len())
}

fn cells(row: &Row) -> [String; COLUMNS] {
    let [ours, hyper, axum] = Contender::ALL.map(|contender| figure(row, contender));
    let [to_hyper, to_axum] = [Contender::Hyper, Contender::Axum]
        .map(|other| row.ratio(other).map(ratio_text).unwrap_or_default());
    let verdict = target_text(row).zip(row.meets_target()).map(|(target, met)| {
        if met { format!("{target}: met") } else { format!("{target}: **missed**") }
    });
    [row.metric.label.clone(), ours, hyper, axum, to_hyper, to_axum, verdict.unwrap_or_default()]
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
    use crate::results::Target;
    use crate::results::tests::results;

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
