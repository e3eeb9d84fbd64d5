//! The results on one screen, and a list of what lastcall does not win.

use super::{markdown, quantity, ratio_text};
use crate::contender::Contender::{self, Axum, Floor, Hyper, HyperFull, Lastcall, May};
use crate::results::{Results, Row, Verdict};

/// The servers that have a column in the summary and a bar in the chart.
pub const RIVALS: [Contender; 4] = [Hyper, HyperFull, Axum, May];

/// A short title, and the figure's label.
const HEADLINES: [(&str, &str); 15] = [
    ("Instructions, plain GET", "Instructions"),
    ("CPU, keep-alive", "Keep-alive: CPU per request"),
    ("CPU, browser's head", "Browser's head: CPU per request"),
    ("CPU, pipelined", "Pipelined by 16: CPU per request"),
    ("CPU, one per connection", "One per connection: CPU per request"),
    ("CPU, 200 routes", "200 routes: CPU per request"),
    ("CPU, handler waits 5 ms", "Handler waits 5 ms: CPU per request"),
    ("CPU, WebSocket echo", "WebSocket echo: CPU per request"),
    ("CPU, TLS handshake", "TLS handshake: CPU per request"),
    ("CPU, TLS request", "TLS keep-alive: CPU per request"),
    ("Time, event to 9,000", "Event to 9,000: time to the last"),
    ("Memory, idle connection", "Memory per idle connection, at 9,000"),
    ("Memory, idle hello", "Idle RSS of hello"),
    ("Size, hello", "Stripped size of hello"),
    ("Cold build, hello", "Cold build of hello"),
];

const KEY: &str = "\
Under each server is lastcall's figure divided by that server's, so below 1 is better for lastcall.
A tie is a ratio whose 95% confidence interval includes 1, or that is within 2% of 1.
The table's last line counts the verdicts of the whole run: ahead / tie / behind.";

pub fn headlines(results: &Results) -> impl Iterator<Item = (&'static str, &Row)> {
    HEADLINES.into_iter().filter_map(|(title, label)| Some((title, results.row(label)?)))
}

/// At most 24 lines of 100 columns. It is empty if none of the rivals ran.
pub fn render(results: &Results) -> String {
    let has_run = |rival: &_| results.rows.iter().any(|row| row.samples.contains_key(rival));
    let rivals = Vec::from_iter(RIVALS.into_iter().filter(has_run));
    if rivals.is_empty() {
        return String::new();
    }
    let mut lines = Vec::from_iter(headlines(results).map(|(title, row)| {
        let ours = row.summary(Lastcall).map(|ours| quantity(ours.median, row.metric.unit));
        let cells = rivals.iter().map(|&rival| standing(row, rival).unwrap_or_default());
        [title.to_owned(), ours.unwrap_or_default()].into_iter().chain(cells).collect()
    }));
    let tallies = rivals.iter().map(|&rival| tally(results, rival));
    lines.push(["All figures".to_owned(), String::new()].into_iter().chain(tallies).collect());
    let headings = ["Summary", "lastcall"].into_iter().chain(rivals.iter().map(|it| it.name()));
    format!("{}{KEY}\n\n", markdown(headings, lines))
}

fn standing(row: &Row, rival: Contender) -> Option<String> {
    let ratio = ratio_text(row.ratio(rival)?.estimate);
    Some(format!("{ratio} {}", row.verdict(rival).map_or("", Verdict::word)))
}

fn tally(results: &Results, rival: Contender) -> String {
    let count = |verdict| results.rows.iter().filter(|it| it.verdict(rival) == verdict).count();
    let counts = [Verdict::Ahead, Verdict::Tie, Verdict::Behind].map(Some).map(count);
    counts.map(|count| count.to_string()).join(" / ")
}

/// Every figure in which lastcall is behind another server, leaving aside the floor.
pub fn losses(results: &Results) -> String {
    let line = |row: &Row| {
        let text = |it: Contender| {
            Some(format!("{} ({})", it.name(), ratio_text(row.ratio(it)?.estimate)))
        };
        let winners = Vec::from_iter(judged(row, Verdict::Behind).filter_map(text));
        (!winners.is_empty()).then(|| vec![row.metric.label.clone(), winners.join(", ")])
    };
    markdown(["Figure", "Behind (lastcall ÷ it)"], results.rows.iter().filter_map(line).collect())
}

/// The servers, other than the floor, against which lastcall got this verdict.
fn judged(row: &Row, verdict: Verdict) -> impl Iterator<Item = Contender> {
    row.samples.keys().copied().filter(move |&it| it != Floor && row.verdict(it) == Some(verdict))
}

/// Every figure in which lastcall is not ahead of all others, leaving aside the floor.
pub fn ties_and_losses(results: &Results) -> String {
    let line = |row: &Row| {
        let [behind, tie] = [Verdict::Behind, Verdict::Tie]
            .map(|verdict| Vec::from_iter(judged(row, verdict).map(|it| it.name())).join(", "));
        (!behind.is_empty() || !tie.is_empty()).then(|| vec![row.metric.label.clone(), behind, tie])
    };
    markdown(["Figure", "Behind", "Tied with"], results.rows.iter().filter_map(line).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::tests::row;
    use crate::results::{Table, Unit};
    use crate::stats::TIE_MARGIN;

    fn mixed_row(label: &str) -> Row {
        let samples = [
            (Lastcall, &[12_000.0; 2][..]),
            (Hyper, &[900_000.0; 2]),
            (HyperFull, &[12_000.0; 2]),
            (Axum, &[100.0; 2]),
            (May, &[6_000.0; 2]),
            (Floor, &[1.0; 2]),
        ];
        row(Table::Scale, label, Unit::KiB, &samples)
    }

    #[test]
    fn a_full_summary_fits_one_screen() {
        let mut rows = Vec::from(HEADLINES.map(|(_, label)| mixed_row(label)));
        rows.extend((0..80).map(|_| mixed_row("Other")));
        let text = render(&Results { rows });
        assert!((HEADLINES.len()..=24).contains(&text.lines().count()), "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
        for wanted in ["0.013 ahead", "1.00 tie", "2.00 behind", "95 / 0 / 0", "0 / 0 / 95"] {
            assert!(text.contains(wanted), "{wanted} is not in {text}");
        }
        assert!(text.contains(&format!("within {}%", TIE_MARGIN * 100.0)));
    }

    #[test]
    fn only_wins_and_the_floor_are_left_out_of_the_ties_and_losses() {
        let won = row(Table::Scale, "Won", Unit::KiB, &[(Lastcall, &[1.0; 2]), (May, &[2.0; 2])]);
        let text = ties_and_losses(&Results { rows: vec![won, mixed_row("Mixed")] });
        let lines = Vec::from_iter(text.trim().lines().skip(2));
        assert_eq!(lines, ["| Mixed  | axum, may_minihttp | hyper-full |"]);
    }

    #[test]
    fn a_loss_has_its_ratio_and_a_tie_is_no_loss() {
        let tied = row(Table::Scale, "Tied", Unit::KiB, &[(Lastcall, &[1.0; 2]), (May, &[1.0; 2])]);
        let text = losses(&Results { rows: vec![tied, mixed_row("Mixed")] });
        let lines = Vec::from_iter(text.trim().lines().skip(2));
        assert_eq!(lines, ["| Mixed  | axum (120), may_minihttp (2.00) |"]);
    }
}
