//! A worker's bounds.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// The bounds of a [`Worker`](super::Worker).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerLimits {
    /// How many jobs it runs at once. It claims no more than it can start. 4 by default.
    pub max_running: usize,
    /// How long the source keeps a job from other workers, and so how long a dead worker's jobs
    /// wait. It is renewed when a third has passed. 30 s by default.
    pub lease: Duration,
    /// How long a job may run before its signal fires and its lease is no longer renewed. 5 min
    /// by default.
    pub job_timeout: Duration,
    /// How many times a job is tried before it is given up on. 5 by default.
    /// One that is claimed more often is given up on without being run, as it may be what killed the
    /// earlier workers.
    pub max_attempts: u32,
    /// The delay before a failed job's next attempt. From 1 s to 5 min by default.
    pub retry_backoff: Backoff,
    /// The pause after a claim that found nothing. 500 ms by default.
    pub poll_interval: Duration,
    /// How long any call to the source may take. It must be below `lease`. 2 s by default.
    /// If `claim` waits for a job to arrive, it must be longer than that wait.
    pub call_timeout: Duration,
    /// The pause after a call to the source fails. From 100 ms to 5 s by default.
    pub source_backoff: Backoff,
}

impl Default for WorkerLimits {
    fn default() -> WorkerLimits {
        WorkerLimits {
            max_running: 4,
            lease: Duration::from_secs(30),
            job_timeout: Duration::from_secs(300),
            max_attempts: 5,
            retry_backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(300)),
            poll_interval: Duration::from_millis(500),
            call_timeout: Duration::from_secs(2),
            source_backoff: Backoff::new(Duration::from_millis(100), Duration::from_secs(5)),
        }
    }
}

impl WorkerLimits {
    /// The error is what they lack.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if self.max_running == 0 {
            Err("a max_running of at least 1")
        } else if self.max_attempts == 0 {
            Err("max_attempts of at least 1")
        } else if self.job_timeout.is_zero() {
            Err("a job_timeout above zero")
        } else if self.call_timeout.is_zero() || self.call_timeout >= self.lease {
            Err("a call_timeout above zero and below its lease")
        } else {
            Ok(())
        }
    }
}

/// A wait that doubles with each failure in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
}

impl Backoff {
    /// Starts at `first`, and stops growing at `longest`.
    pub const fn new(first: Duration, longest: Duration) -> Backoff {
        Backoff { first, longest }
    }

    /// The wait after `failures` in a row, counting from 1. Up to half is taken off at random, so
    /// that those who failed together do not all come back together.
    pub fn delay(&self, failures: u32) -> Duration {
        const STEPS: u32 = 1000;
        let growth = 2u32.saturating_pow(failures.saturating_sub(1));
        let full = self.first.saturating_mul(growth).min(self.longest);
        let random = RandomState::new().hash_one(failures) as u32;
        full - full / 2 / STEPS * (random % STEPS)
    }
}
