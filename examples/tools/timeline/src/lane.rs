//! Following each listener, connection, handle and resource through a trace.

use std::collections::BTreeMap;

use crate::trace::{Record, Trace};

/// How a stretch of a lane is drawn. Where several share a column, the last of these wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    Unreferenced,
    Idle,
    Listening,
    Holding,
    WindingDown,
    Busy,
    Fired,
    Failed,
}

impl Look {
    pub fn meaning(self) -> &'static str {
        match self {
            Look::Unreferenced => "unreferenced",
            Look::Idle => "idle",
            Look::Listening => "listening",
            Look::Holding => "keeps the loop alive",
            Look::WindingDown => "closing",
            Look::Busy => "at work",
            Look::Fired => "fired",
            Look::Failed => "failed",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Span {
    pub from: f64,
    pub to: f64,
    pub look: Look,
}

#[derive(Default)]
pub struct Lane {
    pub label: String,
    /// How it ended.
    pub note: String,
    /// The status of the request in a connection's label, if it was answered.
    pub status: Option<u64>,
    /// One after another. The last of a lane that never closed has no end.
    pub states: Vec<Span>,
    /// What came and went on top of its states.
    pub moments: Vec<Span>,
}

impl Lane {
    pub fn spans(&self) -> impl Iterator<Item = &Span> {
        self.states.iter().chain(&self.moments)
    }

    pub fn end(&self) -> f64 {
        self.spans().map(|span| span.to).fold(0.0, f64::max)
    }

    /// In microseconds, to sort by.
    pub fn busy_until(&self) -> Option<u64> {
        self.spans().filter(|it| it.look == Look::Busy).map(|it| (it.to * 1000.0) as u64).max()
    }

    pub fn state_at(&self, time: f64) -> Option<Look> {
        self.states.iter().find(|span| (span.from..=span.to).contains(&time)).map(|span| span.look)
    }

    pub fn has_failed(&self) -> bool {
        self.moments.iter().any(|span| span.look == Look::Failed)
    }

    fn enter(&mut self, at: f64, look: Look) {
        self.close(at);
        self.states.push(Span { from: at, to: f64::INFINITY, look });
    }

    fn close(&mut self, at: f64) {
        if let Some(last) = self.states.last_mut() {
            last.to = last.to.min(at);
        }
    }

    fn mark(&mut self, at: f64, look: Look) {
        self.moments.push(Span { from: at, to: at, look });
    }
}

/// The records of each thing that `key` tells apart, in the order in which the things appear.
fn follow<'a, K: Ord>(
    records: impl Iterator<Item = &'a Record>,
    key: impl Fn(&'a Record) -> K,
    lane: fn(&[&Record]) -> Lane,
) -> Vec<Lane> {
    let mut by_key: BTreeMap<K, Vec<&Record>> = BTreeMap::new();
    for record in records {
        by_key.entry(key(record)).or_default().push(record);
    }
    let mut lives: Vec<_> = by_key.into_values().collect();
    lives.sort_by_key(|life| life[0].number("at"));
    lives.iter().map(|life| lane(life)).collect()
}

pub fn listeners(trace: &Trace) -> Vec<Lane> {
    follow(trace.events("listener"), |it| it.text("address"), listener)
}

pub fn connections(trace: &Trace) -> Vec<Lane> {
    let records =
        trace.records.iter().filter(|it| matches!(it.event(), "connection" | "call" | "request"));
    let records = records.filter(|it| it.number("id") > 0);
    follow(records, |it| it.number("id"), connection)
}

pub fn handles(trace: &Trace) -> Vec<Lane> {
    follow(trace.events("handle"), |it| it.number("id"), handle)
}

pub fn resources(trace: &Trace) -> Vec<Lane> {
    follow(trace.events("resource"), |it| it.text("label"), resource)
}

/// When the loop was not asleep in its poll.
pub fn turns(trace: &Trace) -> Lane {
    let awake = |turn: &Record| {
        let phases = ["poll", "immediates", "close", "timers", "flush"];
        let worked: f64 = phases.iter().map(|phase| turn.time(phase)).sum();
        Span { from: turn.at() - worked, to: turn.at(), look: Look::Busy }
    };
    let note = match trace.records.iter().map(|it| it.number("turn")).max().unwrap_or(0) {
        1 => "1 turn".into(),
        count => format!("{count} turns"),
    };
    let mut moments: Vec<_> = trace.events("turn").map(awake).collect();
    // A turn that never ended has no record of its own.
    let last_turn = trace.records.iter().rev().take_while(|it| it.event() != "turn");
    let woke = last_turn.filter(|it| it.event() == "phase").last();
    moments.extend(woke.map(|it| Span { from: it.at(), to: trace.end, look: Look::Busy }));
    Lane { label: "awake".into(), note, moments, ..Lane::default() }
}

fn listener(life: &[&Record]) -> Lane {
    let mut lane = Lane { label: brief(life[0].text("address")), ..Lane::default() };
    for record in life {
        match record.text("state") {
            "listening" => lane.enter(record.at(), Look::Listening),
            "closed" => lane.close(record.at()),
            _ => lane.enter(record.at(), Look::WindingDown),
        }
        lane.note = record.text("state").into();
    }
    lane
}

fn connection(life: &[&Record]) -> Lane {
    let mut lane = Lane { note: "open".into(), ..Lane::default() };
    let (mut port, mut request) = ("", "");
    for record in life {
        let at = record.at();
        port = record.text("peer").rsplit_once(':').map_or(port, |(_, port)| port);
        if record.members().get("request").is_some() {
            request = record.text("request").trim();
            let is_answer = record.text("ending") != "cut";
            lane.status = Some(record.number("status")).filter(|&it| is_answer && it > 0);
        }
        match (record.event(), record.text("state")) {
            ("request", _) => {
                lane.moments.push(Span { from: record.time("began"), to: at, look: Look::Busy });
                if !matches!(record.text("ending"), "answered" | "refused") {
                    lane.mark(at, Look::Failed);
                }
            }
            (_, "New" | "Handshaking" | "Idle") => lane.enter(at, Look::Idle),
            (_, "Closing" | "Lingering") => lane.enter(at, Look::WindingDown),
            (_, "Closed") => {
                lane.close(at);
                lane.note = record.text("reason").into();
                if lane.note == "forced" {
                    lane.mark(at, Look::Failed);
                }
            }
            _ => lane.enter(at, Look::Busy),
        }
    }
    let name = if port.is_empty() { "socket".into() } else { format!(":{port}") };
    lane.label = format!("{name} {request}");
    lane
}

fn handle(life: &[&Record]) -> Lane {
    let mut lane = Lane::default();
    // As each turn left it: a timer that is unreferenced as soon as it is set never holds the loop.
    for turn in life.chunk_by(|a, b| a.number("turn") == b.number("turn")) {
        if let Some(last) = turn.iter().rfind(|record| record.text("change") != "close") {
            let look = if last.is("ref") { Look::Holding } else { Look::Unreferenced };
            lane.enter(last.at(), look);
        }
    }
    for fired in life.iter().filter(|record| record.text("change") == "fire") {
        lane.mark(fired.at(), Look::Fired);
    }
    let last = life[life.len() - 1];
    lane.label = match last.text("kind") {
        "Immediate" => "immediate".into(),
        _ => brief(last.text("label")),
    };
    let is_closed = last.text("change") == "close";
    if is_closed {
        lane.close(last.at());
    }
    let note = match last.text("kind") {
        _ if !is_closed && last.is("ref") => "still holds",
        _ if !is_closed => "left open",
        "Timer" if lane.moments.len() == 1 => "fired",
        "Timer" => "cleared",
        "Immediate" | "Guard" => "done",
        _ => "closed",
    };
    lane.note = note.into();
    lane
}

/// Labels are worded for the log. `timeout from src/routes.rs:29` becomes `timeout routes.rs:29`.
fn brief(label: &str) -> String {
    let label = label.trim_start_matches("the ").replace("http://", "");
    match label.split_once(" from ").filter(|(_, place)| place.contains(".rs:")) {
        Some((what, place)) => format!("{what} {}", place.rsplit('/').next().unwrap_or(place)),
        None => label,
    }
}

fn resource(life: &[&Record]) -> Lane {
    let mut lane = Lane { label: life[0].text("label").into(), ..Lane::default() };
    for record in life {
        lane.close(record.at());
        match record.text("state") {
            "closing" => lane.enter(record.at(), Look::WindingDown),
            "failed" => lane.mark(record.at(), Look::Failed),
            _ => {}
        }
        lane.note = record.text("state").into();
    }
    lane
}
