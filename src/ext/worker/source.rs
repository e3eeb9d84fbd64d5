//! What a worker asks of a queue.

use std::time::Duration;

use super::Reply;
use crate::Loop;

/// A queue that lends out jobs: a table, a Redis consumer group, a broker.
///
/// No method may block. Each starts a call and answers through its [`Reply`], within
/// [`call_timeout`](super::WorkerLimits::call_timeout). The worker waits for one claim at a time,
/// and for one call at a time about each job. A call that timed out may still land later, so
/// `renew` and `settle` should check that the job is still held.
///
/// A failed claim is logged, and repeated after a back-off. A failed renewal is repeated while the
/// lease lasts, and the job goes on running.
pub trait Source: 'static {
    /// What the handler needs to run a job, and the source to find it again.
    type Job: 'static;

    /// Takes up to `most` jobs, and keeps each from other workers for `lease`. Jobs whose lease or
    /// retry delay has run out are among those to take.
    fn claim(
        &self,
        lp: &mut Loop,
        most: usize,
        lease: Duration,
        reply: Reply<Vec<Claim<Self::Job>>>,
    );

    /// Keeps `job` for `lease` from now, if it is still this worker's.
    fn renew(&self, lp: &mut Loop, job: &Self::Job, lease: Duration, reply: Reply<Lease>);

    /// Records what became of `job`. A call that fails is repeated while the lease lasts, so a
    /// repeat must do no harm.
    fn settle(&self, lp: &mut Loop, job: &Self::Job, outcome: Outcome, reply: Reply<()>);
}

/// A job that a [`Source`] has taken for this worker.
#[derive(Clone, Debug)]
pub struct Claim<J> {
    pub(super) id: String,
    pub(super) attempt: u32,
    pub(super) job: J,
}

impl<J> Claim<J> {
    /// `id` names the job in logs. `attempt` is 1 the first time that the job is claimed. The
    /// source keeps that count, so that it includes the attempts of workers that died.
    pub fn new(id: impl Into<String>, attempt: u32, job: J) -> Claim<J> {
        Claim { id: id.into(), attempt, job }
    }
}

/// The answer to [`Source::renew`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lease {
    /// The job is still this worker's.
    Held,
    /// Another worker has the job, or it is gone.
    Lost,
}

/// What became of a job. A source must handle every case, so the list is closed, and so are
/// the fields, which a test of a source has to make.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It succeeded: remove it. This alone is reported even if the lease was lost, as the work is
    /// done whoever holds the job now.
    Done,
    /// It failed: let it be claimed again later.
    Retry {
        /// How much later.
        delay: Duration,
        /// Why it failed.
        error: String,
    },
    /// It was not tried: let it be claimed again now, and do not count this attempt.
    GiveBack,
    /// It failed for good: put it where no worker claims it, such as a dead-letter queue.
    GiveUp {
        /// Why it failed.
        error: String,
    },
}
