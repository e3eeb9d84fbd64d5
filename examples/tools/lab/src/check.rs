//! What a check is, and how it fails.

use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::deadline::Deadline;
use crate::language::Language;
use crate::server::Server;
use crate::symptom::Symptom;

/// The pause between two looks at something that raises no event, such as a process's state.
pub const GLANCE: Duration = Duration::from_millis(10);
/// Some runtimes count a timer from the start of the turn, or in whole milliseconds.
pub const ROUNDING: Duration = Duration::from_millis(50);

/// One behaviour of the server.
pub struct Check {
    /// As the stage's page lists it.
    pub name: &'static str,
    /// Environment variables, in milliseconds, that differ from the usual ones.
    pub settings: &'static [(&'static str, u64)],
    /// What the grader does, in words.
    pub does: &'static str,
    /// A question that leads to the fault, and does not give the solution.
    pub think: &'static str,
    pub run: fn(&Server) -> Verdict,
}

pub type Verdict<T = ()> = Result<T, Box<Failure>>;

#[derive(Default, Serialize)]
pub struct Failure {
    /// The bytes of the connection at fault, if there is one.
    pub sent: String,
    pub expected: String,
    pub came: String,
    /// The end of what the server printed.
    pub output: String,
    #[serde(skip)]
    pub symptom: Option<Symptom>,
    #[serde(skip)]
    pub language: Option<Language>,
}

impl Failure {
    pub fn new(expected: impl Into<String>, came: impl Into<String>) -> Box<Failure> {
        Box::new(Failure { expected: expected.into(), came: came.into(), ..Failure::default() })
    }

    /// The machine held a check up for so long that it no longer tested what it is meant to.
    pub fn too_late(what: &str, took: Duration) -> Box<Failure> {
        Failure::new(format!("{what} at once"), format!("it, after {took:.1?}"))
            .showing(Symptom::TooLate)
    }

    pub fn is_too_late(&self) -> bool {
        matches!(self.symptom, Some(Symptom::TooLate))
    }

    pub fn showing(mut self: Box<Self>, symptom: Symptom) -> Box<Failure> {
        self.symptom = Some(symptom);
        self
    }
}

/// Looks again and again, until `look` finds something or the deadline has passed.
pub fn watch<T>(deadline: Deadline, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    loop {
        let is_last_look = deadline.left().is_none();
        match look() {
            None if !is_last_look => thread::sleep(GLANCE),
            found => return found,
        }
    }
}

/// A busy machine can make anything late, but never early, so only this side of a time is exact.
pub fn expect_no_sooner(what: &str, began: Instant, ms: u64) -> Verdict {
    match began.elapsed() {
        took if took + ROUNDING >= Duration::from_millis(ms) => Ok(()),
        took => Err(Failure::new(
            format!("{what} after {ms} ms"),
            format!("it, after {} ms", took.as_millis()),
        )),
    }
}
