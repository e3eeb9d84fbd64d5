//! A chart with one small panel of bars for each figure of the summary.

use svg::Document;
use svg::node::element::{Group, Line, Rectangle, Text};

use super::quantity;
use super::summary::{RIVALS, headlines};
use crate::contender::Contender;
use crate::results::{Results, Row};

const COLUMNS: usize = 3;
const MARGIN: f64 = 20.0;
const HEADER_HEIGHT: f64 = 60.0;
const PANEL_WIDTH: f64 = 325.0;
const PANEL_HEIGHT: f64 = 134.0;
const BAR_LEFT: f64 = 90.0;
const BAR_LENGTH: f64 = 150.0;
const BAR_HEIGHT: f64 = 15.0;
const BAR_PITCH: f64 = 20.0;
const INK: &str = "#1f2328";

pub fn render(results: &Results) -> String {
    let rows = Vec::from_iter(headlines(results));
    let width = 2.0 * MARGIN + COLUMNS as f64 * PANEL_WIDTH;
    let height = MARGIN + HEADER_HEIGHT + rows.len().div_ceil(COLUMNS) as f64 * PANEL_HEIGHT;
    let title = text("lastcall and other Rust servers, each on one core", MARGIN, 32.0);
    let key = "Shorter is better. Bars are medians; lines run from the best round to the worst.";
    let mut chart = Document::new()
        .set("viewBox", (0.0, 0.0, width, height))
        .set("width", width)
        .set("height", height)
        .set("font-family", "Helvetica, Arial, sans-serif")
        .set("font-size", 12)
        .set("fill", INK)
        // Its own background keeps it readable on a dark page.
        .add(Rectangle::new().set("width", width).set("height", height).set("fill", "white"))
        .add(title.set("font-size", 17).set("font-weight", "bold"))
        .add(text(key, MARGIN, 52.0));
    for (index, (title, row)) in rows.into_iter().enumerate() {
        let x = MARGIN + (index % COLUMNS) as f64 * PANEL_WIDTH;
        let y = MARGIN + HEADER_HEIGHT + (index / COLUMNS) as f64 * PANEL_HEIGHT;
        chart = chart.add(panel(title, row).set("transform", format!("translate({x} {y})")));
    }
    format!("{chart}\n")
}

fn panel(title: &str, row: &Row) -> Group {
    let servers = [Contender::Lastcall].into_iter().chain(RIVALS);
    let bars = Vec::from_iter(servers.filter_map(|server| Some((server, row.summary(server)?))));
    let longest = bars.iter().map(|(_, summary)| summary.max).fold(f64::MIN_POSITIVE, f64::max);
    let length = |value: f64| (value.max(0.0) / longest * BAR_LENGTH).round().max(1.0);
    let mut panel = Group::new().add(text(title, 0.0, 8.0).set("font-weight", "bold"));
    for (index, (contender, summary)) in bars.into_iter().enumerate() {
        let top = 17.0 + index as f64 * BAR_PITCH;
        let (middle, baseline) = (top + BAR_HEIGHT / 2.0, top + BAR_HEIGHT - 3.0);
        let [best, worst] = [summary.min, summary.max].map(|value| BAR_LEFT + length(value));
        let bar = Rectangle::new().set("x", BAR_LEFT).set("y", top).set("height", BAR_HEIGHT);
        let range = Line::new().set("x1", best).set("x2", worst).set("stroke", INK);
        panel = panel
            .add(text(contender.name(), 0.0, baseline))
            .add(bar.set("width", length(summary.median)).set("fill", colour(contender)))
            .add(range.set("y1", middle).set("y2", middle))
            .add(text(&quantity(summary.median, row.metric.unit), worst + 5.0, baseline));
    }
    panel
}

fn text(content: &str, x: f64, y: f64) -> Text {
    Text::new(content).set("x", x).set("y", y)
}

fn colour(contender: Contender) -> &'static str {
    match contender {
        Contender::Lastcall => "#e8801a",
        Contender::Hyper | Contender::HyperFull => "#7d93ad",
        _ => "#bcc7d4",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contender::Contender::{Hyper, Lastcall, Node};
    use crate::results::tests::row;
    use crate::results::{Table, Unit};

    #[test]
    fn bars_are_to_scale_from_zero() {
        let samples = [(Lastcall, &[1.0][..]), (Hyper, &[3.0]), (Node, &[90.0])];
        let row = row(Table::Requests, "Keep-alive: CPU per request", Unit::Micros, &samples);
        let chart = render(&Results { rows: vec![row] });
        for wanted in [r#"width="50""#, r#"width="150""#, "1.00 µs", "3.00 µs"] {
            assert!(chart.contains(wanted), "{wanted} is not in {chart}");
        }
    }
}
