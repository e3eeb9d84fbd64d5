//! Reading a trace. Its times are microseconds; from here on they are milliseconds.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const VERSION: u64 = 1;

pub struct Trace {
    pub records: Vec<Record>,
    pub dropped: u64,
    /// Nothing after this time was dropped.
    pub whole_from: f64,
    /// The last that is known of the process.
    pub end: f64,
}

/// One line. A member that it lacks reads as empty or as zero.
pub struct Record(Value);

impl Record {
    pub(crate) fn members(&self) -> &Value {
        &self.0
    }

    pub fn text(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> u64 {
        self.0[name].as_u64().unwrap_or_default()
    }

    pub fn time(&self, name: &str) -> f64 {
        self.number(name) as f64 / 1000.0
    }

    pub fn is(&self, name: &str) -> bool {
        self.0[name] == true
    }

    pub fn event(&self) -> &str {
        self.text("event")
    }

    pub fn at(&self) -> f64 {
        self.time("at")
    }
}

impl Trace {
    pub fn read(path: &Path) -> Result<Trace> {
        // A kill may have cut the last line in the middle of a letter.
        let read = || Trace::parse(&String::from_utf8_lossy(&fs::read(path)?));
        read().with_context(|| format!("cannot read the trace in {}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Trace> {
        let lines = without_torn_line(text).lines().zip(1..);
        let lines = lines.filter(|(line, _)| !line.trim().is_empty());
        let mut records = lines.map(|(line, number)| {
            let record = serde_json::from_str(line).map(Record);
            record.with_context(|| format!("line {number} is not JSON"))
        });
        let head = records.next().context(
            "it is empty. Its program writes it when the loop ends, and is still running or was killed",
        )??;
        ensure!(head.text("format") == "lastcall-trace", "its first line is not a trace's");
        let version = head.number("version");
        ensure!(version == VERSION, "its format is version {version}, and this draws {VERSION}");

        let mut records = records.collect::<Result<Vec<_>>>()?;
        records.sort_by_key(|record| record.number("at"));
        name_callers(&mut records);
        let end = match records.last() {
            Some(last) if matches!(last.event(), "exit" | "ended") => last.at(),
            last => head.time("until").max(last.map_or(0.0, Record::at)),
        };
        let (dropped, whole_from) = (head.number("dropped"), head.time("whole_from"));
        if dropped > 0 {
            recount_survivors(&mut records, head.number("whole_from"));
        }
        Ok(Trace { records, dropped, whole_from, end })
    }

    pub fn events(&self, event: &str) -> impl DoubleEndedIterator<Item = &Record> {
        self.records.iter().filter(move |record| record.event() == event)
    }

    /// When the shutdown began. A program with no lifecycle has only its signal to show for that.
    pub fn shutdown(&self) -> Option<&Record> {
        self.events("shutdown").next().or_else(|| self.events("signal").next())
    }

    /// The count of referenced handles as each turn left it, which is when the loop looks at it.
    pub fn referenced(&self) -> Vec<(f64, u64)> {
        let changes: Vec<_> = self.events("handle").collect();
        let turns = changes.chunk_by(|a, b| a.number("turn") == b.number("turn"));
        turns.filter_map(<[_]>::last).map(|last| (last.at(), last.number("referenced"))).collect()
    }
}

/// Gives each call the `id` of its connection. The server works on one at a time, so that is the
/// next one in the trace. For a call that never returned it is known only if just one was open.
fn name_callers(records: &mut [Record]) {
    let (mut open, mut calls) = (BTreeSet::new(), Vec::new());
    for Record(record) in records {
        match (record["event"].as_str(), record["id"].as_u64()) {
            (Some("call"), _) => calls.push(record),
            (Some("turn"), _) => calls.clear(),
            (Some("connection" | "request"), Some(id)) => {
                calls.drain(..).for_each(|call| call["id"] = id.into());
                _ = if record["state"] == "Closed" { open.remove(&id) } else { open.insert(id) };
            }
            _ => {}
        }
    }
    if let Some(&id) = open.first().filter(|_| open.len() == 1) {
        calls.into_iter().for_each(|call| call["id"] = id.into());
    }
}

/// A record that has outlived its neighbours still counts the handles of its own time, though most
/// may have closed since. So it is made to count only those that are left in the trace.
fn recount_survivors(records: &mut [Record], whole_from: u64) {
    let mut referenced = BTreeSet::new();
    let old = records.iter_mut().take_while(|it| it.number("at") <= whole_from);
    for record in old.filter(|it| it.event() == "handle") {
        let id = record.number("id");
        _ = if record.is("ref") { referenced.insert(id) } else { referenced.remove(&id) };
        record.0["referenced"] = referenced.len().into();
    }
}

/// A process that is killed in the middle of a write leaves a part of a line, and no exit before it.
fn without_torn_line(text: &str) -> &str {
    let Some((whole, rest)) = text.rsplit_once('\n') else { return text };
    let has_exited = whole.lines().next_back().is_some_and(|it| it.contains(r#""event":"exit""#));
    if has_exited || serde_json::from_str::<Value>(rest).is_ok() { text } else { whole }
}
