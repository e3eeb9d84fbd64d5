//! What can be recorded, and how each is written. This file is the format.

use std::fmt::{self, Debug, Display, Write};
use std::time::Duration;

use crate::text::JsonString;

/// Goes up when a member changes its meaning or goes away, not when one is added.
pub(super) const VERSION: u64 = 1;

/// Of any one text, so that a bound on records is a bound on bytes.
const MAX_TEXT_BYTES: usize = 200;

/// Enough that most records never have to grow.
const USUAL_RECORD_BYTES: usize = 160;

type Text<'a> = &'a dyn Display;

/// The loop and the server describe themselves in text, so that this module needs none of their
/// types. A `slot` is a small index that nothing else of the same sort has while this is open.
pub(crate) enum Event<'a> {
    Handle {
        slot: u32,
        change: Change,
        kind: Text<'a>,
        label: Text<'a>,
        has_ref: bool,
        /// How many handles are referenced after this change.
        referenced: usize,
    },
    Connection {
        slot: u32,
        state: Text<'a>,
        peer: Option<Text<'a>>,
        request: Option<Text<'a>>,
        /// Why it closed, if this is its last state.
        closed_by: Option<Text<'a>>,
    },
    /// It belongs to the next `Connection` that is recorded.
    Request {
        request: Text<'a>,
        status: Option<u16>,
        ending: &'static str,
        took: Duration,
    },
    Signal(Text<'a>),
    /// The state, and the address.
    Listener(&'static str, Text<'a>),
    /// Why it began.
    Shutdown(Text<'a>),
    /// How far away it is now.
    Deadline(Duration),
    Step(Text<'a>),
    /// The state, and the label.
    Resource(&'static str, Text<'a>),
    Failure(Text<'a>),
    Exit(u8),
}

/// What happened to a handle.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    Open,
    Ref,
    Unref,
    Label,
    Fire,
    Close,
}

impl Change {
    fn name(self) -> &'static str {
        ["open", "ref", "unref", "label", "fire", "close"][self as usize]
    }
}

/// The phases of a turn, with the poll's sleep apart from its callbacks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Wait,
    Poll,
    Immediates,
    Close,
    Timers,
    Flush,
}

impl Phase {
    pub(super) fn name(self) -> &'static str {
        ["wait", "poll", "immediates", "close", "timers", "flush"][self as usize]
    }
}

/// Shows a variant of an enum by its name in the source.
pub(crate) struct Named<'a>(pub &'a dyn Debug);

impl Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Event<'_> {
    /// Its own members. `now` is in microseconds, like every time in a trace.
    pub(super) fn members(&self, now: u64) -> Members {
        let mut members = Members::default();
        let json = &mut members;
        match *self {
            Event::Handle { change, kind, label, has_ref, referenced, .. } => json
                .event("handle")
                .word("change", change.name())
                .text("kind", kind)
                .text("label", label)
                .bare("ref", &has_ref)
                .number("referenced", referenced as u64),
            Event::Connection { state, peer, request, closed_by, .. } => json
                .event("connection")
                .text("state", state)
                .text_if_any("peer", peer)
                .text_if_any("request", request)
                .text_if_any("reason", closed_by),
            Event::Request { request, status, ending, took } => {
                json.event("request").text("request", request).word("ending", ending);
                if let Some(status) = status {
                    json.number("status", status.into());
                }
                json.number("began", now.saturating_sub(micros(took)))
            }
            Event::Signal(name) => json.event("signal").text("name", name),
            Event::Listener(state, address) => {
                json.event("listener").word("state", state).text("address", address)
            }
            Event::Shutdown(reason) => json.event("shutdown").text("reason", reason),
            Event::Deadline(left) => json.event("deadline").number("due", now + micros(left)),
            Event::Step(name) => json.event("step").text("name", name),
            Event::Resource(state, label) => {
                json.event("resource").word("state", state).text("label", label)
            }
            Event::Failure(message) => json.event("failure").text("message", message),
            Event::Exit(code) => json.event("exit").number("code", code.into()),
        };
        members
    }
}

#[inline(never)]
fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}

/// Members of a JSON object, each with a comma in front.
pub(super) struct Members(pub String);

impl Default for Members {
    #[inline(never)]
    fn default() -> Members {
        Members(String::with_capacity(USUAL_RECORD_BYTES))
    }
}

impl Members {
    #[inline(never)]
    pub fn event(&mut self, name: &str) -> &mut Members {
        self.word("event", name)
    }

    /// One of our own words, which needs no escaping.
    #[inline(never)]
    pub fn word(&mut self, name: &str, word: &str) -> &mut Members {
        self.bare(name, &format_args!("\"{word}\""))
    }

    #[inline(never)]
    pub fn number(&mut self, name: &str, value: u64) -> &mut Members {
        self.bare(name, &value)
    }

    #[inline(never)]
    pub fn text(&mut self, name: &str, value: Text) -> &mut Members {
        let text = value.to_string();
        let start = (0..=text.len().min(MAX_TEXT_BYTES)).rev().find_map(|end| text.get(..end));
        self.bare(name, &JsonString(start.unwrap_or_default()))
    }

    #[inline(never)]
    fn text_if_any(&mut self, name: &str, value: Option<Text>) -> &mut Members {
        match value {
            Some(value) => self.text(name, value),
            None => self,
        }
    }

    #[inline(never)]
    fn bare(&mut self, name: &str, value: Text) -> &mut Members {
        // Writing to a `String` cannot fail.
        let _ = write!(self.0, ",\"{name}\":{value}");
        self
    }
}
