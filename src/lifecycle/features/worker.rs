//! A worker stops with its lifecycle.

use std::io;

use super::Lifecycle;
use crate::Loop;
use crate::worker::{Attempt, Source, Worker, WorkerLimits};

impl Worker {
    /// Starts to claim once the loop runs, and keeps the loop alive until `lifecycle` shuts down.
    /// `name` is for logs.
    ///
    /// `handler` is called once for each attempt at a job. It must not block: it ends the
    /// [`Attempt`] at once, or moves it into a callback.
    ///
    /// # Errors
    /// If `limits` would let no job run, or let a lease run out during one call to the source.
    pub fn start<S: Source>(
        lp: &mut Loop,
        lifecycle: &Lifecycle,
        name: &str,
        limits: WorkerLimits,
        source: S,
        handler: impl Fn(&mut Loop, &S::Job, Attempt) + 'static,
    ) -> io::Result<Worker> {
        Worker::run_until(lp, lifecycle.shutdown_signal(), name, limits, source, handler)
    }
}
