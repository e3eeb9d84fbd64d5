//! The results as a table, as JSON, as a chart and in the manual.

pub mod chart;
pub mod json;
pub mod manual;
pub mod table;

use crate::results::{Row, Target, Unit};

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

fn target_text(row: &Row) -> Option<String> {
    Some(match row.metric.target? {
        Target::AtMost(limit) => format!("≤ {}", quantity(limit, row.metric.unit)),
        Target::OfHyper(1.0) => "≤ hyper".to_owned(),
        Target::OfHyper(factor) => format!("≤ {factor} of hyper"),
        Target::NoWorse => "no worse".to_owned(),
        Target::BestPeer => "≤ best".to_owned(),
        Target::LevelWithPeers => "level".to_owned(),
    })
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
