//! Holds the record of a run against the promises in the docs.
//!
//! It goes by what the clients and the application saw. The server's own account of why it did
//! something is never taken as an excuse.

mod closing;
mod connections;
mod memory;
mod responses;
mod shutdown;

use std::cell::RefCell;
use std::fmt::Arguments;
use std::time::Duration;

use crate::record::Record;
use crate::scenario::Scenario;
use crate::schedule::Schedule;

/// Outcomes that the usual number of seeds must reach.
pub const MUST_BE_SEEN: &[&str] = &[
    "200",
    "101",
    "408: forced",
    "503: forced",
    "503: memory is short",
    "503: no place for a stream",
    "504: forced",
    "504: the deadline",
    "connection refused",
    "cut: stalled, and can resume",
    "cut: stalled, with memory short",
    "cut: write timeout",
    "exit 0",
    "exit 1: a fatal error",
    "exit 1: a second Ctrl-C",
    "exit 1: forced",
    "idle: closed by the drain",
    "idle: evicted",
    "memory: near the bound",
    "unanswered: behind Connection: close",
];

/// How long a forced exit lets a response go on.
const LAST_BYTES: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Verdict {
    pub faults: Vec<String>,
    /// How each request, connection and shutdown turned out.
    pub seen: Vec<&'static str>,
}

/// An outcome's name, and whether the docs allow it here.
type Explanation = (&'static str, bool);

struct Judge<'a> {
    scenario: &'a Scenario,
    record: &'a Record,
    schedule: Schedule,
    verdict: RefCell<Verdict>,
}

pub fn judge(scenario: &Scenario, record: &Record) -> Verdict {
    let mut verdict = Verdict { faults: record.faults.clone(), seen: Vec::new() };
    let Some(schedule) = Schedule::of(scenario, record) else {
        verdict.faults.push("the loop ended before any shutdown".into());
        return verdict;
    };
    let judge = Judge { scenario, record, schedule, verdict: RefCell::new(verdict) };
    (0..scenario.clients.len()).for_each(|index| judge.connection(index));
    judge.shutdown();
    judge.memory();
    judge.verdict.take()
}

impl Judge<'_> {
    fn require(&self, holds: bool, otherwise: Arguments) {
        if !holds {
            self.verdict.borrow_mut().faults.push(otherwise.to_string());
        }
    }

    fn saw(&self, outcome: &'static str) {
        self.verdict.borrow_mut().seen.push(outcome);
    }

    /// `what` has happened, and one of `explanations` must allow it.
    fn explain(&self, what: Arguments, explanations: &[Explanation]) {
        match explanations.iter().find(|(_, applies)| *applies) {
            Some((outcome, _)) => self.saw(outcome),
            None => self.require(false, format_args!("{what}, and nothing explains that")),
        }
    }

    /// Whether something cut short at `time` can be put down to a forced exit. Exit code 0 rules
    /// that out, which is how it comes to mean that nothing was cut.
    fn was_forced_by(&self, time: Duration) -> bool {
        self.record.exit_code == 1 && time >= self.schedule.forced_at
    }

    /// The same for a response that is being sent, which gets a little longer, unless that would take
    /// more than half of the resources' time.
    fn was_cut_off_by(&self, time: Duration) -> bool {
        let Schedule { forced_at, deadline, hurried_at, .. } = self.schedule;
        let extra = match self.record.closing_order.is_empty() {
            true => LAST_BYTES,
            false if hurried_at.is_some_and(|at| at >= forced_at) => Duration::ZERO,
            false => LAST_BYTES.min((deadline - forced_at) / 2),
        };
        self.was_forced_by(time.saturating_sub(extra))
    }
}

fn reaches(time: Duration, timeout: Option<Duration>) -> bool {
    timeout.is_some_and(|timeout| time >= timeout)
}
