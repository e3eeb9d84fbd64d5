//! The reports as text for people, and as JSON for programs.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use crate::cause::{Cause, Diagnosis};
use crate::report::{Report, Verdict};

const WIDTH: usize = 100;
const HEADINGS: [&str; 9] = [
    "Server",
    "Shutdowns",
    "Answered",
    "4xx/5xx",
    "Refused",
    "Lost",
    "Exit codes",
    "Median drain",
    "Longest",
];
const ABOUT_LASTCALL: &str = "lastcall is a separate program, from the crate of that name. \
    `lastcall run` stands in front of a server, and signals it only when every request has its \
    answer. The pages named above are in that crate's source.";

/// The table, and a paragraph for each cause and each warning.
pub fn text(reports: &[Report]) -> String {
    let causes = BTreeSet::from_iter(reports.iter().flat_map(|it| it.failures().into_keys()));
    let mut parts = vec![table(reports)];
    parts.extend(causes.iter().map(|&cause| explain(cause, reports)));
    parts.extend((!causes.is_empty()).then(|| textwrap::fill(ABOUT_LASTCALL, WIDTH)));
    parts.extend(reports.iter().filter_map(|report| {
        Some(format!("Warning for {}\n{}", report.name, indented("", &report.warning()?)))
    }));
    parts.join("\n\n")
}

fn table(reports: &[Report]) -> String {
    let mut rows = Builder::default();
    rows.push_record(HEADINGS);
    reports.iter().for_each(|report| rows.push_record(row(report)));
    rows.build().with(Style::markdown()).modify(Columns::new(1..), Alignment::right()).to_string()
}

fn row(report: &Report) -> [String; HEADINGS.len()] {
    let codes = report.codes.iter().map(|(code, times)| format!("{code} x{times}"));
    let hangs = (report.hangs > 0).then(|| format!("hung x{}", report.hangs));
    let [median, longest] =
        report.drains().map(|ms| ms.map_or("-".to_owned(), |ms| format!("{ms:.1} ms")));
    [
        report.name.clone(),
        report.shutdowns().to_string(),
        report.tally.answered.to_string(),
        report.tally.error_statuses.to_string(),
        report.tally.refused.to_string(),
        report.tally.lost.to_string(),
        codes.chain(hangs).collect::<Vec<_>>().join(", "),
        median,
        longest,
    ]
}

fn explain(cause: Cause, reports: &[Report]) -> String {
    let Diagnosis { title, seen, cure, pages, .. } = cause.diagnosis();
    let count = |report: &Report| {
        let requests = match *report.failures().get(&cause)? {
            1 => "1 request".to_owned(),
            count => format!("{count} requests"),
        };
        Some(if reports.len() == 1 { requests } else { format!("{requests} of {}", report.name) })
    };
    let counts = Vec::from_iter(reports.iter().filter_map(count)).join(", ");
    let lines = [("Seen:   ", seen), ("Cure:   ", cure), ("Lesson: ", &pages.join(", "))];
    format!("{title}: {counts}\n{}", lines.map(|(label, text)| indented(label, text)).join("\n"))
}

fn indented(label: &str, text: &str) -> String {
    let first = format!("  {label}");
    let rest = " ".repeat(first.len());
    let options = textwrap::Options::new(WIDTH).initial_indent(&first).subsequent_indent(&rest);
    textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

pub fn json(reports: &[Report]) -> String {
    let servers = Vec::from_iter(reports.iter().map(server));
    format!("{:#}", json!({ "verdict": servers[0]["verdict"], "servers": servers }))
}

fn server(report: &Report) -> Value {
    let [median, longest] = report.drains();
    json!({
        "server": report.name,
        "verdict": match report.verdict() {
            Verdict::Passed => "passed",
            Verdict::Failed => "failed",
            Verdict::Inconclusive => "inconclusive",
        },
        "shutdowns": report.shutdowns(),
        "answered": report.tally.answered,
        "error_statuses": report.tally.error_statuses,
        "refused": report.tally.refused,
        "lost": report.tally.lost,
        "exit_codes": report.codes,
        "hung": report.hangs,
        "median_drain_ms": median,
        "longest_drain_ms": longest,
        "failures": Vec::from_iter(report.failures().into_iter().map(failure)),
        "warning": report.warning(),
    })
}

fn failure((cause, requests): (Cause, u64)) -> Value {
    let Diagnosis { id, title, seen, cure, pages } = cause.diagnosis();
    json!({
        "cause": id,
        "requests": requests,
        "title": title,
        "seen": seen,
        "cure": cure,
        "lessons": pages,
    })
}
