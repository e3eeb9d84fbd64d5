//! Queue workers: jobs from any [`Source`], a few at a time, with leases, retries and a clean stop.
//!
//! It needs the Cargo [feature](crate#features) `worker`.
//!
//! A worker claims jobs, gives each to a handler, renews its lease while it runs, and tells the
//! source its [`Outcome`]. It needs no HTTP server. A job runs **at least once**: if the process
//! dies before the outcome is recorded, the lease runs out and the job is claimed again.
//!
//! From the first step of a shutdown it claims nothing more, and gives back what a claim under way
//! brings. Running jobs go on, with their leases renewed, and no resource closes until their
//! outcomes are recorded or the drain's time is up.
//!
//! Give [`Worker::start`] a source such as this one:
//!
//! ```no_run
//! use std::time::Duration;
//! use lastcall::pool::Pool;
//! use lastcall::worker::{Claim, Lease, Outcome, Reply, Source};
//! use lastcall::Loop;
//! # struct Db;
//! # impl Db {
//! #     fn claim(&mut self, _: usize, _: Duration) -> std::io::Result<Vec<Claim<u64>>> { Ok(vec![]) }
//! #     fn renew(&mut self, _: u64, _: Duration) -> std::io::Result<Lease> { Ok(Lease::Held) }
//! #     fn settle(&mut self, _: u64, _: Outcome) -> std::io::Result<()> { Ok(()) }
//! # }
//!
//! /// A queue behind a blocking driver, `Db`.
//! struct Invoices(Pool<Db>);
//!
//! impl Source for Invoices {
//!     type Job = u64;
//!
//!     fn claim(&self, lp: &mut Loop, most: usize, lease: Duration, reply: Reply<Vec<Claim<u64>>>) {
//!         reply.run_on(lp, &self.0, move |db| db.claim(most, lease));
//!     }
//!
//!     fn renew(&self, lp: &mut Loop, &id: &u64, lease: Duration, reply: Reply<Lease>) {
//!         reply.run_on(lp, &self.0, move |db| db.renew(id, lease));
//!     }
//!
//!     fn settle(&self, lp: &mut Loop, &id: &u64, outcome: Outcome, reply: Reply<()>) {
//!         reply.run_on(lp, &self.0, move |db| db.settle(id, outcome));
//!     }
//! }
//! ```

mod attempt;
mod claimer;
mod job;
mod limits;
mod reply;
mod source;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::{fmt, io};

pub use attempt::Attempt;
pub use limits::{Backoff, WorkerLimits};
pub use reply::Reply;
pub use source::{Claim, Lease, Outcome, Source};

use crate::{AbortController, AbortSignal, Loop, Timer};

/// Runs the jobs of a [`Source`] until the shutdown. Clones are the same worker, and dropping them
/// does not stop it.
#[derive(Clone)]
pub struct Worker {
    wake: Rc<dyn Fn(&mut Loop)>,
}

/// A worker, with the type of its source. Its cells are never borrowed while application code runs.
struct Claimer<S: Source> {
    name: String,
    limits: WorkerLimits,
    source: S,
    handler: Handler<S::Job>,
    stopping: AbortSignal,
    phase: RefCell<Phase>,
    held: Cell<usize>,
    failures: Cell<u32>,
    /// A claim under way may have looked just before the new job came.
    was_woken: Cell<bool>,
}

type Handler<J> = Box<dyn Fn(&mut Loop, &J, Attempt)>;

enum Phase {
    /// Until a job makes room, or for good once the shutdown has begun.
    Idle,
    Pausing(Timer),
    Claiming(AbortController),
}

impl Worker {
    /// [`start`](Self::start), with the signal that stops it in place of a lifecycle.
    pub(crate) fn run_until<S: Source>(
        lp: &mut Loop,
        stopping: AbortSignal,
        name: &str,
        limits: WorkerLimits,
        source: S,
        handler: impl Fn(&mut Loop, &S::Job, Attempt) + 'static,
    ) -> io::Result<Worker> {
        limits.check().map_err(|need| {
            io::Error::new(io::ErrorKind::InvalidInput, format!("worker {name} needs {need}"))
        })?;
        let claimer = Rc::new(Claimer {
            name: name.into(),
            limits,
            source,
            handler: Box::new(handler),
            stopping,
            phase: RefCell::new(Phase::Idle),
            held: Cell::new(0),
            failures: Cell::new(0),
            was_woken: Cell::new(false),
        });
        claimer.start(lp);
        Ok(Worker { wake: Rc::new(move |lp| claimer.wake(lp)) })
    }

    /// Says that the source has a new job, so as not to wait out [`WorkerLimits::poll_interval`].
    /// It does not shorten the back-off from a source that fails.
    pub fn wake(&self, lp: &mut Loop) {
        (self.wake)(lp);
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").finish_non_exhaustive()
    }
}
