//! How many requests came to each end.

use std::collections::{BTreeMap, BTreeSet};

use crate::cause::Cause;
use crate::connection::{Outcome, Seen};
use crate::stop::Stop;

#[derive(Default)]
pub struct Tally {
    pub answered: u64,
    /// Those among `answered` with a status of 400 or more.
    pub error_statuses: u64,
    /// Those among `error_statuses` that were a 503 with `Retry-After`.
    pub deferred: u64,
    pub refused: u64,
    pub lost: u64,
    /// The other 5xx statuses that came before a signal.
    pub errors_before: BTreeSet<u16>,
    /// How often each came after one.
    errors_after: BTreeMap<u16, u64>,
    causes: BTreeMap<Cause, u64>,
}

impl Tally {
    pub fn count(&mut self, (outcome, at): Seen, stop: &Stop) {
        match outcome {
            Outcome::Answered(status) => {
                self.answered += 1;
                self.error_statuses += u64::from(status.as_u16() >= 400);
                if status.is_server_error() && stop.had_begun(at) {
                    *self.errors_after.entry(status.as_u16()).or_default() += 1;
                } else if status.is_server_error() {
                    self.errors_before.insert(status.as_u16());
                }
            }
            Outcome::Deferred => {
                self.answered += 1;
                self.error_statuses += 1;
                self.deferred += 1;
            }
            Outcome::Refused => self.refused += 1,
            Outcome::Lost(cause) => {
                self.lost += 1;
                self.blame(stop.blame(cause, at));
            }
        }
    }

    pub fn blame(&mut self, cause: Cause) {
        *self.causes.entry(cause).or_default() += 1;
    }

    /// How many requests failed for each cause that occurred.
    pub fn failures(&self) -> BTreeMap<Cause, u64> {
        let new = self.errors_after.iter().filter(|(it, _)| !self.errors_before.contains(it));
        let errors = new.map(|(_, &count)| count).reduce(|sum, count| sum + count);
        self.causes.clone().into_iter().chain(errors.map(|n| (Cause::ServerError, n))).collect()
    }
}
