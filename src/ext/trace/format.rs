//! How each event is written. This file is the format.

use std::fmt::{Display, Write};
use std::time::{Duration, Instant};

use Value::{Absent, Flag, Number, Text};

use crate::probe::{Event, Phase};
use crate::util::JsonString;

/// Goes up when a member changes its meaning or goes away, not when one is added.
pub(super) const VERSION: u64 = 1;

/// Of any one text, so that a bound on records is a bound on bytes.
const MAX_TEXT_BYTES: usize = 200;

/// Enough that most records never have to grow.
const USUAL_RECORD_BYTES: usize = 160;

const CHANGES: [&str; 6] = ["open", "ref", "unref", "label", "fire", "close"];

pub(super) enum Value<'a> {
    Number(u64),
    Flag(bool),
    Text(&'a dyn Display),
    /// Its member is left out.
    Absent,
}

/// Appends members of a JSON object, each with a comma in front.
pub(super) fn add(json: &mut String, members: &[(&str, Value)]) {
    for (name, value) in members {
        let value: &dyn Display = match value {
            Number(number) => number,
            Flag(flag) => flag,
            Text(text) => &JsonString(start_of(text.to_string())),
            Absent => continue,
        };
        // Writing to a `String` cannot fail.
        let _ = write!(json, ",\"{name}\":{value}");
    }
}

fn start_of(mut text: String) -> String {
    text.truncate((0..=MAX_TEXT_BYTES).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0));
    text
}

/// The first members of a record.
pub(super) fn record(event: &str, members: &[(&str, Value)]) -> String {
    let mut json = String::with_capacity(USUAL_RECORD_BYTES);
    add(&mut json, &[("event", Text(&event))]);
    add(&mut json, members);
    json
}

pub(super) fn name_of(phase: Phase) -> &'static str {
    ["wait", "poll", "immediates", "close", "timers", "flush"][phase as usize]
}

/// The event's own members, or `None` if a trace has no record for it. `now` is in microseconds,
/// since `began`, like every time in a trace.
pub(super) fn members_of(event: &Event, began: Instant, now: u64) -> Option<String> {
    Some(match *event {
        Event::Handle { change, kind, label, has_ref, referenced, due, period, .. } => record(
            "handle",
            &[
                ("change", Text(&CHANGES[change as usize])),
                ("kind", Text(&format_args!("{kind:?}"))),
                ("label", Text(label)),
                ("ref", Flag(has_ref)),
                ("referenced", Number(referenced as u64)),
                ("due", due.map_or(Absent, |due| Number(micros(due - began)))),
                ("every", period.map(micros).map_or(Absent, Number)),
            ],
        ),
        Event::HandlerCalled { method, path } => {
            record("call", &[("request", Text(&format_args!("{method} {path}")))])
        }
        Event::HandlerReturned => record("return", &[]),
        Event::Connection { state, peer, request, closed_by, .. } => record(
            "connection",
            &[
                ("state", Text(&format_args!("{state:?}"))),
                ("peer", peer.as_ref().map_or(Absent, |peer| Text(peer))),
                ("request", request.map_or(Absent, Text)),
                ("reason", closed_by.as_ref().map_or(Absent, |reason| Text(reason))),
            ],
        ),
        Event::RequestEnded { method, path, status, ending, duration, .. } => record(
            "request",
            &[
                ("request", Text(&format_args!("{method} {path}"))),
                ("ending", Text(&ending)),
                ("status", status.map(u64::from).map_or(Absent, Number)),
                ("began", Number(now.saturating_sub(micros(duration)))),
            ],
        ),
        Event::Signal(name) => record("signal", &[("name", Text(name))]),
        Event::Listener { state, address } => {
            record("listener", &[("state", Text(&state)), ("address", Text(address))])
        }
        Event::Shutdown(reason) => record("shutdown", &[("reason", Text(reason))]),
        Event::Deadline(left) => record("deadline", &[("due", Number(now + micros(left)))]),
        Event::Stage(name) => record("step", &[("name", Text(&format_args!("{name:?}")))]),
        Event::Resource { state, label } => {
            record("resource", &[("state", Text(&state)), ("label", Text(label))])
        }
        Event::Fatal(what) | Event::Failure(what) => record("failure", &[("message", Text(what))]),
        Event::Exit(code) => record("exit", &[("code", Number(code.into()))]),
        _ => return None,
    })
}

pub(super) fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}
