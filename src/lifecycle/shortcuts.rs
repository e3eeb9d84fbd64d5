//! The methods of capabilities that take a [`Lifecycle`]. They are here so that no capability has to
//! know of it.

use std::io;

use super::Lifecycle;
use crate::Loop;
use crate::pool::Pool;
use crate::worker::{Attempt, Source, Worker, WorkerLimits};

impl<S: 'static> Pool<S> {
    /// Has `lifecycle` [close](Self::close) the pool as a [resource](Lifecycle::on_close).
    pub fn close_with(&self, lifecycle: &Lifecycle) {
        let pool = self.clone();
        let label = format!("pool {}", self.name());
        lifecycle.on_close(label, move |lp, closing| pool.close(lp, |_| closing.ok()));
    }
}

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
