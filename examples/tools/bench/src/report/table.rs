//! Every figure, in Markdown tables.

use std::collections::BTreeSet;

use super::{markdown, quantity, ratio_text};
use crate::contender::Contender;
use crate::results::{Results, Row, Table};

const RATIO: &str = "lastcall ÷ it";

pub fn anatomy(results: &Results) -> String {
    let (headings, lines) = side_by_side("A request", &results.in_table(Table::Anatomy));
    markdown(headings, lines)
}

/// All tables but the anatomy, each under a heading.
pub fn figures(results: &Results) -> String {
    let section = |title, table, render: fn(&[&Row]) -> String| {
        let rows = results.in_table(table);
        if rows.is_empty() { String::new() } else { format!("### {title}\n\n{}", render(&rows)) }
    };
    section("Small requests", Table::Requests, cpu_and_rate)
        + &section("An application's work", Table::Applications, cpu_and_rate)
        + &section("Latency", Table::Latency, one_figure)
        + &section("Growth", Table::Scale, one_figure)
        + &section("Memory, size, start and exit", Table::Footprint, one_figure)
        + &section("Files", Table::Files, |rows| among_peers("Serving files", rows))
        + &section("Forwarding", Table::Forwarding, |rows| among_peers("As a proxy", rows))
}

fn one_figure(rows: &[&Row]) -> String {
    let lines = rows.iter().flat_map(|&row| line_per_server(&row.metric.label, &[row]));
    markdown(["Figure", "Server", "Measured", RATIO], lines.collect())
}

fn cpu_and_rate(rows: &[&Row]) -> String {
    let lines = rows.chunks(2).flat_map(|pair| {
        let label = &pair[0].metric.label;
        line_per_server(label.split_once(": ").map_or(label, |(work, _)| work), pair)
    });
    markdown(["Work", "Server", "CPU per request", RATIO, "Requests", RATIO], lines.collect())
}

fn among_peers(title: &'static str, rows: &[&Row]) -> String {
    let (mut headings, mut lines) = side_by_side(title, rows);
    headings.push("lastcall ÷ the best");
    for (line, row) in lines.iter_mut().zip(rows) {
        line.push(row.best_peer().map(|best| comparison(row, best)).unwrap_or_default());
    }
    markdown(headings, lines)
}

/// With a column for each figure, and one for its ratio. Only the first line has the title.
fn line_per_server(title: &str, rows: &[&Row]) -> Vec<Vec<String>> {
    let line = |(index, server): (usize, Contender)| {
        let start = [if index == 0 { title } else { "" }, server.name()].map(str::to_owned);
        let cells = rows.iter().flat_map(|row| [median(row, server), comparison(row, server)]);
        start.into_iter().chain(cells).collect()
    };
    servers_in(rows).into_iter().enumerate().map(line).collect()
}

/// Headings and lines, with a column for each server.
fn side_by_side(title: &'static str, rows: &[&Row]) -> (Vec<&'static str>, Vec<Vec<String>>) {
    let servers = servers_in(rows);
    let line = |row: &&Row| {
        let cells = servers.iter().map(|&server| median(row, server));
        [row.metric.label.clone()].into_iter().chain(cells).collect()
    };
    let headings = [title].into_iter().chain(servers.iter().map(|server| server.name()));
    (headings.collect(), rows.iter().map(line).collect())
}

fn servers_in(rows: &[&Row]) -> BTreeSet<Contender> {
    rows.iter().flat_map(|row| row.samples.keys().copied()).collect()
}

fn median(row: &Row, server: Contender) -> String {
    row.summary(server).map(|it| quantity(it.median, row.metric.unit)).unwrap_or_default()
}

/// The ratio, its interval and the verdict, as far as the row has them.
pub fn comparison(row: &Row, other: Contender) -> String {
    let Some(ratio) = row.ratio(other) else { return String::new() };
    let mut text = ratio_text(ratio.estimate);
    if let Some((low, high)) = ratio.interval {
        text += &format!(" ({}–{})", ratio_text(low), ratio_text(high));
    }
    if let Some(verdict) = row.verdict(other) {
        text += &format!(" {}", verdict.word());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contender::Contender::{Hyper, Lastcall};
    use crate::results::Unit;
    use crate::results::tests::{H2O, NGINX, row};

    /// The lines of the one table that the rows make, without their padding.
    fn lines(rows: Vec<Row>) -> Vec<String> {
        let text = figures(&Results { rows });
        let unpadded = |line: &str| Vec::from_iter(line.split('|').map(str::trim)).join("|");
        text.lines().filter(|line| line.starts_with("| ")).map(unpadded).collect()
    }

    #[test]
    fn a_rate_stands_beside_its_cpu_time() {
        let cpu = [(Lastcall, &[7.9, 8.0, 8.1][..]), (Hyper, &[10.0; 3])];
        let rate = [(Lastcall, &[90.0, 100.0, 110.0][..]), (Hyper, &[100.0; 3])];
        let rows = vec![
            row(Table::Requests, "Echo: CPU per request", Unit::Micros, &cpu),
            row(Table::Requests, "Echo: requests", Unit::PerSecond, &rate),
        ];
        assert_eq!(
            lines(rows)[1..],
            [
                "|Echo|lastcall|8.00 µs||100/s||",
                "||hyper|10.0 µs|0.80 (0.78–0.83) ahead|100/s|1.00 (0.78–1.28) tie|"
            ]
        );
    }

    #[test]
    fn a_file_is_compared_with_the_best_peer_and_one_round_has_no_verdict() {
        let samples = [(Lastcall, &[4.0][..]), (NGINX, &[9.0]), (H2O, &[5.0])];
        assert_eq!(
            lines(vec![row(Table::Files, "File", Unit::Micros, &samples)]),
            [
                "|Serving files|lastcall|nginx|h2o|lastcall ÷ the best|",
                "|File|4.00 µs|9.00 µs|5.00 µs|0.80|"
            ]
        );
    }
}
