//! How a handler says what became of its job.

use std::fmt::Display;

use super::{Outcome, Reply};
use crate::AbortSignal;

/// One try at a job. It keeps its place among the worker's
/// [`max_running`](super::WorkerLimits::max_running) until it ends. Dropping it is a failure.
/// So is a panic, which is also a fatal error.
#[derive(Debug)]
#[must_use = "an attempt that is dropped has failed"]
pub struct Attempt {
    pub(super) number: u32,
    /// An error is a failure that may be retried.
    pub(super) reply: Reply<Outcome>,
}

impl Attempt {
    /// 1 for a job's first attempt.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Fires with `TimedOut` at the [job timeout](super::WorkerLimits::job_timeout), and with
    /// `Cancelled` if the lease is lost. A shutdown does not fire it.
    pub fn signal(&self) -> AbortSignal {
        self.reply.signal()
    }

    /// The job succeeded.
    pub fn ok(self) {
        self.reply.ok(Outcome::Done);
    }

    /// The job failed. It is retried after a back-off, unless this was its last attempt.
    pub fn fail(self, error: impl Display) {
        self.reply.fail(error);
    }

    /// [`ok`](Self::ok) or [`fail`](Self::fail), as `result` says.
    pub fn finish(self, result: Result<(), impl Display>) {
        self.reply.finish(result.map(|()| Outcome::Done));
    }

    /// The job can never succeed, so it is not retried.
    pub fn give_up(self, error: impl Display) {
        self.reply.ok(Outcome::GiveUp { error: error.to_string() });
    }

    /// Leaves the job to the next worker, at once and without using up an attempt. This is for a
    /// job that would outlast a shutdown.
    pub fn give_back(self) {
        self.reply.ok(Outcome::GiveBack);
    }

    /// Runs a blocking `job` on `pool`, and [finishes](Self::finish) with its result or the pool's
    /// error. The job is dropped if the [`signal`](Self::signal) fires before it has a thread.
    ///
    /// It needs the feature `pool`.
    #[cfg(feature = "pool")]
    #[track_caller]
    pub fn run_on<S: 'static, E: Display>(
        self,
        lp: &mut crate::Loop,
        pool: &crate::pool::Pool<S>,
        job: impl FnOnce(&mut S) -> Result<(), E> + Send + 'static,
    ) {
        self.reply.run_on(lp, pool, move |state| job(state).map(|()| Outcome::Done));
    }
}
