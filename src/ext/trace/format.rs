//! How each event is written. This file is the format.

use std::fmt::{Display, Write};
use std::time::{Duration, Instant};

use crate::probe::{Event, Phase, Queued};
use crate::util::JsonString;

/// Goes up when a member changes its meaning or goes away, not when one is added.
pub(super) const VERSION: u64 = 1;

/// Of any one text, so that a bound on records is a bound on bytes.
const MAX_TEXT_BYTES: usize = 200;

/// Enough that most records never have to grow.
const USUAL_RECORD_BYTES: usize = 160;

type Text<'a> = &'a dyn Display;

pub(super) fn name_of(phase: Phase) -> &'static str {
    ["wait", "poll", "immediates", "close", "timers", "flush"][phase as usize]
}

/// The event's own members, or `None` if a trace has no record for it. `now` is in microseconds,
/// since `began`, like every time in a trace.
pub(super) fn members_of(event: &Event, began: Instant, now: u64) -> Option<Members> {
    let mut members = Members::default();
    let json = &mut members;
    match *event {
        Event::Handle { change, kind, label, has_ref, referenced, due, period, .. } => json
            .event("handle")
            .word("change", ["open", "ref", "unref", "label", "fire", "close"][change as usize])
            .text("kind", &format_args!("{kind:?}"))
            .text("label", label)
            .bare("ref", &has_ref)
            .number("referenced", referenced as u64)
            .number_if_any("due", due.map(|due| micros(due - began)))
            .number_if_any("every", period.map(micros)),
        Event::HandlerCalled { method, path } => {
            json.event("call").text("request", &format_args!("{method} {path}"))
        }
        Event::HandlerReturned => json.event("return"),
        Event::Connection { state, peer, request, closed_by, .. } => json
            .event("connection")
            .text("state", &format_args!("{state:?}"))
            .text_if_any("peer", peer)
            .text_if_any("request", request)
            .text_if_any("reason", closed_by),
        Event::RequestEnded { method, path, status, ending, duration, .. } => {
            json.event("request").text("request", &format_args!("{method} {path}"));
            json.word("ending", ending).number_if_any("status", status.map(u64::from));
            json.number("began", now.saturating_sub(micros(duration)))
        }
        Event::Signal(name) => json.event("signal").text("name", name),
        Event::Listener { state, address } => {
            json.event("listener").word("state", state).text("address", address)
        }
        Event::Shutdown(reason) => json.event("shutdown").text("reason", reason),
        Event::Deadline(left) => json.event("deadline").number("due", now + micros(left)),
        Event::Stage(name) => json.event("step").text("name", &format_args!("{name:?}")),
        Event::Resource { state, label } => {
            json.event("resource").word("state", state).text("label", label)
        }
        Event::Fatal(what) | Event::Failure(what) => json.event("failure").text("message", what),
        Event::Exit(code) => json.event("exit").number("code", code.into()),
        _ => return None,
    };
    Some(members)
}

pub(super) fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}

/// Members of a JSON object, each with a comma in front.
pub(super) struct Members(pub String);

impl Default for Members {
    fn default() -> Members {
        Members(String::with_capacity(USUAL_RECORD_BYTES))
    }
}

impl Members {
    pub fn event(&mut self, name: &str) -> &mut Members {
        self.word("event", name)
    }

    /// One of our own words, which needs no escaping.
    pub fn word(&mut self, name: &str, word: &str) -> &mut Members {
        self.bare(name, &format_args!("\"{word}\""))
    }

    pub fn number(&mut self, name: &str, value: u64) -> &mut Members {
        self.bare(name, &value)
    }

    pub fn text(&mut self, name: &str, value: Text) -> &mut Members {
        let text = value.to_string();
        let start = (0..=text.len().min(MAX_TEXT_BYTES)).rev().find_map(|end| text.get(..end));
        self.bare(name, &JsonString(start.unwrap_or_default()))
    }

    /// An empty queue is left out, as most are at most times.
    pub fn queues(&mut self, Queued { ready, callbacks, flushes }: Queued) {
        for (name, length) in [("ready", ready), ("callbacks", callbacks), ("flushes", flushes)] {
            self.number_if_any(name, (length > 0).then_some(length as u64));
        }
    }

    fn number_if_any(&mut self, name: &str, value: Option<u64>) -> &mut Members {
        match value {
            Some(value) => self.number(name, value),
            None => self,
        }
    }

    fn text_if_any(&mut self, name: &str, value: Option<impl Display>) -> &mut Members {
        match value {
            Some(value) => self.text(name, &value),
            None => self,
        }
    }

    fn bare(&mut self, name: &str, value: Text) -> &mut Members {
        // Writing to a `String` cannot fail.
        let _ = write!(self.0, ",\"{name}\":{value}");
        self
    }
}
