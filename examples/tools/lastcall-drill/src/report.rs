//! One server's rounds added up, and judged.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use crate::cause::Cause;
use crate::stop::Ending;
use crate::tally::Tally;

#[derive(Clone, Copy)]
pub enum Verdict {
    Passed,
    Failed,
    /// The server gave errors all along, which would hide those of its shutdown.
    Inconclusive,
}

#[derive(Default)]
pub struct Report {
    pub name: String,
    pub tally: Tally,
    /// How many shutdowns ended with each exit code.
    pub codes: BTreeMap<i32, usize>,
    /// Sorted.
    drains: Vec<Duration>,
    pub hangs: usize,
}

impl Report {
    pub fn new(name: &str) -> Report {
        Report { name: name.to_owned(), ..Report::default() }
    }

    pub fn add(&mut self, ending: Ending) {
        match ending {
            Ending::Exited { status, drain } => {
                *self.codes.entry(shell_code(status)).or_default() += 1;
                self.drains.insert(self.drains.partition_point(|&other| other < drain), drain);
            }
            Ending::Hung => self.hangs += 1,
        }
    }

    pub fn shutdowns(&self) -> usize {
        self.drains.len() + self.hangs
    }

    /// The median and the longest, in milliseconds.
    pub fn drains(&self) -> [Option<f64>; 2] {
        [self.drains.get(self.drains.len() / 2), self.drains.last()]
            .map(|time| time.map(|time| time.as_micros() as f64 / 1000.0))
    }

    /// How many requests failed for each cause. A hang is a failure even if it cost none.
    pub fn failures(&self) -> BTreeMap<Cause, u64> {
        let mut failures = self.tally.failures();
        if self.hangs > 0 {
            failures.entry(Cause::NeverExited).or_default();
        }
        failures
    }

    pub fn verdict(&self) -> Verdict {
        let Tally { answered, deferred, errors_before, .. } = &self.tally;
        if !self.failures().is_empty() {
            Verdict::Failed
        } else if !errors_before.is_empty() || deferred == answered {
            Verdict::Inconclusive
        } else {
            Verdict::Passed
        }
    }

    /// Why the counts may not mean what they seem to.
    pub fn warning(&self) -> Option<String> {
        let Tally { answered, error_statuses, errors_before, .. } = &self.tally;
        if !errors_before.is_empty() {
            let statuses = Vec::from_iter(errors_before.iter().map(u16::to_string)).join(" and ");
            return Some(format!(
                "It answered {statuses} before the signal too, so the drill cannot tell which \
                 errors the shutdown caused. Mend the server, or choose another --target."
            ));
        }
        let advice = "No answer had a status below 400. Check --target, --method and --header.";
        (error_statuses == answered).then(|| advice.to_owned())
    }
}

/// Death by signal N shows as 128 + N, as in a shell.
fn shell_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}
