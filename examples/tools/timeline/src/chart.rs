//! What to show of a trace, whichever way it is then drawn.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::lane::{self, Lane, Look};
use crate::text::seconds;
use crate::trace::Trace;
use crate::{crowd, story};

/// Later signals are still among the steps.
const MAX_SIGNAL_MARKS: usize = 3;

/// A run that is this many times as long as its shutdown would leave the shutdown no room.
const LONG_RUN: f64 = 4.0;

/// So that a trace in which no time passes still has an axis.
const SHORTEST_WINDOW_MS: f64 = 1.0;

/// The times to draw, in milliseconds. An end that is not given is chosen.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub from: Option<f64>,
    pub to: Option<f64>,
}

pub struct Chart {
    pub(crate) from: f64,
    pub(crate) to: f64,
    /// Of the trace.
    pub(crate) end: f64,
    pub(crate) sections: Vec<(&'static str, Vec<Lane>)>,
    pub(crate) counts: Vec<Count>,
    /// The vertical lines between `from` and `to`, in order.
    pub(crate) marks: Vec<Mark>,
    /// A deadline that is too far off for the scale.
    pub(crate) far_deadline: Option<Mark>,
    pub(crate) steps: Vec<(String, String)>,
    pub(crate) notes: Vec<String>,
}

pub(crate) struct Mark {
    pub at: f64,
    pub label: String,
    pub kind: MarkKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MarkKind {
    Trigger,
    Deadline,
}

pub(crate) struct Count {
    pub label: &'static str,
    pub changes: Vec<(f64, u64)>,
    /// Before this, records were dropped.
    pub known_from: f64,
}

impl Chart {
    pub fn new(trace: &Trace, window: Window) -> Result<Chart> {
        let deadline = trace.events("deadline").next_back().map(|it| it.time("due"));
        let (from, to) = choose_times(trace, window, deadline)?;
        let shown = |mut lanes: Vec<Lane>| {
            lanes.retain(|lane| lane.spans().any(|span| span.to >= from && span.from <= to));
            lanes
        };

        let connections = shown(lane::connections(trace));
        let count = |label, changes| Count { label, changes, known_from: trace.whole_from };
        let mut counts = Vec::new();
        if connections.len() > crowd::MAX_LANES {
            counts.push(count("open connections", tally(&connections, |_| true)));
            counts.push(count("busy connections", tally(&connections, |it| it == Look::Busy)));
        }
        counts.push(count("referenced handles", trace.referenced()));

        let shutdown = trace.shutdown().map(|it| it.at()).filter(|&at| at >= trace.whole_from);
        let mut sections = vec![
            ("listeners", crowd::by_label(shown(lane::listeners(trace)))),
            ("connections", crowd::connections(connections, shutdown)),
            ("handles", crowd::by_label(shown(lane::handles(trace)))),
            ("resources", crowd::by_label(shown(lane::resources(trace)))),
            ("loop", vec![lane::turns(trace)]),
        ];
        sections.retain(|(_, lanes)| !lanes.is_empty());

        let mut marks = triggers(trace);
        marks.extend(deadline.map(|at| Mark::new(at, "deadline", MarkKind::Deadline)));
        let is_far = marks.last().is_some_and(|it| it.kind == MarkKind::Deadline && it.at > to);
        let far_deadline = if is_far { marks.pop() } else { None };
        marks.retain(|mark| (from..=to).contains(&mark.at));
        marks.sort_by(|a, b| a.at.total_cmp(&b.at));

        let (end, steps, notes) = (trace.end, story::steps(trace), notes(trace, window, from));
        Ok(Chart { from, to, end, sections, counts, marks, far_deadline, steps, notes })
    }

    /// For the legend.
    pub(crate) fn looks(&self) -> BTreeSet<Look> {
        let spans = self.sections.iter().flat_map(|(_, lanes)| lanes).flat_map(Lane::spans);
        spans.filter(|it| it.to >= self.from && it.from <= self.to).map(|it| it.look).collect()
    }
}

impl Mark {
    fn new(at: f64, name: &str, kind: MarkKind) -> Mark {
        Mark { at, label: format!("{name} at {}", seconds(at, 2)), kind }
    }
}

fn choose_times(trace: &Trace, window: Window, deadline: Option<f64>) -> Result<(f64, f64)> {
    let shutdown = trace.shutdown().map(|it| it.at());
    let from = window.from.unwrap_or(match shutdown {
        Some(at) => {
            let lead = (trace.end - at) / LONG_RUN;
            let is_long = trace.end > LONG_RUN * (trace.end - at);
            if is_long || trace.dropped > 0 { (at - lead).max(0.0) } else { 0.0 }
        }
        None => trace.whole_from,
    });
    ensure!(from <= trace.end, "the trace ends at {} ms, before {from} ms", trace.end);
    ensure!(window.to.is_none_or(|to| to > from), "--to must be after {from} ms");
    // A deadline that was nearly met is worth seeing to scale.
    let near = deadline.filter(|&due| due > trace.end && due - from <= 1.5 * (trace.end - from));
    Ok((from, window.to.or(near).unwrap_or(trace.end).max(from + SHORTEST_WINDOW_MS)))
}

fn triggers(trace: &Trace) -> Vec<Mark> {
    let signals = trace.events("signal").map(|it| (it.at(), it.text("name")));
    let others = trace.events("shutdown").map(|it| (it.at(), it.text("reason")));
    let others = others.filter(|(_, reason)| !reason.starts_with("SIG")).take(1);
    let is_heard = |name| trace.events("signal").any(|it| it.text("name") == name);
    let sent = trace.events("sent").map(|it| (it.at(), it.text("name")));
    let unheard = sent.filter(|&(_, name)| !is_heard(name));
    let triggers = signals.chain(unheard).take(MAX_SIGNAL_MARKS).chain(others);
    triggers.map(|(at, name)| Mark::new(at, name, MarkKind::Trigger)).collect()
}

/// How many of `lanes` are in a state that `counts`, each time that changes.
fn tally(lanes: &[Lane], counts: fn(Look) -> bool) -> Vec<(f64, u64)> {
    let spans = lanes.iter().flat_map(|lane| &lane.states).filter(|span| counts(span.look));
    let mut steps: Vec<_> = spans.flat_map(|span| [(span.from, 1), (span.to, -1)]).collect();
    steps.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut level = 0_i64;
    let changes = steps.chunk_by(|a, b| a.0 == b.0).map(|together| {
        level += together.iter().map(|(_, step)| step).sum::<i64>();
        (together[0].0, level as u64)
    });
    [(0.0, 0)].into_iter().chain(changes).collect()
}

fn notes(trace: &Trace, window: Window, from: f64) -> Vec<String> {
    let mut notes = Vec::new();
    if trace.dropped > 0 {
        let (count, whole_from) = (trace.dropped, seconds(trace.whole_from, 3));
        notes
            .push(format!("The trace was full: {count} records before {whole_from} were dropped."));
    }
    if trace.events("exit").chain(trace.events("ended")).next().is_none() {
        notes.push("The trace has no exit: its process was killed, or is still running.".into());
    }
    if window.from.is_none() && from > 0.0 {
        notes.push("This is the end of the run. --from 0 draws all of it.".into());
    }
    notes
}
