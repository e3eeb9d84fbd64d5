//! The results in the terminal, as JSON, as a chart and in the manual.

mod aims;
pub mod chart;
pub mod json;
pub mod manual;
mod summary;
mod table;

use tabled::builder::Builder;
use tabled::settings::Style;

use crate::results::{Results, Unit};
use crate::rig::Setup;

/// Everything, beginning with the summary.
pub fn for_terminal(setup: &Setup, results: &Results) -> String {
    let [anatomy, figures] = [table::anatomy(results), table::figures(results)];
    let summary = summary::render(results);
    [summary, anatomy, figures, setup_text(setup), aims::render(results)].concat()
}

fn setup_text(setup: &Setup) -> String {
    let Setup { hardware, versions, rounds, two_cores, .. } = setup;
    let versions = versions.join(", ");
    format!(
        "- Rounds: {rounds}\n- Hardware: {hardware}\n- In the row \"Two cores\": {two_cores}\n\
         - Versions: {versions}\n\n"
    )
}

/// A table and a blank line, or nothing if there are no lines. It is padded, so that it reads well
/// in a terminal too.
fn markdown(headings: impl IntoIterator<Item: Into<String>>, lines: Vec<Vec<String>>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let mut table = Builder::from_iter(lines);
    table.insert_record(0, headings);
    format!("{}\n\n", table.build().with(Style::markdown()))
}

fn ratio_text(ratio: f64) -> String {
    match ratio {
        0.0 => "0".to_owned(),
        f64::INFINITY => "∞".to_owned(),
        ..0.1 => format!("{ratio:.3}"),
        _ => quantity(ratio, Unit::Calls),
    }
}

/// With three significant digits or more, thousands separated, and the unit.
fn quantity(value: f64, unit: Unit) -> String {
    let number = match value.abs() {
        _ if unit == Unit::Count => grouped(value),
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => grouped(value),
    };
    number + unit.symbol()
}

fn grouped(value: f64) -> String {
    let mut text = format!("{value:.0}");
    let first_digit = usize::from(text.starts_with('-'));
    for at in (first_digit + 1..=text.len().saturating_sub(3)).rev().step_by(3) {
        text.insert(at, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_keep_three_digits() {
        let texts = [0.756, 41.04, 256.0, 1000.0, 1_234_567.8, -123_456.0]
            .map(|value| quantity(value, Unit::Bytes));
        assert_eq!(texts, ["0.76 B", "41.0 B", "256 B", "1,000 B", "1,234,568 B", "-123,456 B"]);
        assert_eq!(quantity(10.0, Unit::Count), "10");
    }
}
