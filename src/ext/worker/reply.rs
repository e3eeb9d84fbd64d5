//! The answer to a call, which arrives exactly once whatever the callee does.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::rc::Rc;
use std::time::Duration;

use crate::wait::OneShot;
use crate::{AbortController, AbortReason, AbortSignal, Loop};

/// How a [`Source`](super::Source) answers one call, at once or from a callback. Dropping it
/// fails the call.
#[must_use = "a reply that is dropped fails the call"]
pub struct Reply<T: 'static> {
    signal: AbortSignal,
    answer: OneShot<Result<T, String>>,
}

impl<T> Reply<T> {
    pub(super) fn new(
        lp: &Loop,
        signal: AbortSignal,
        receiver: impl FnOnce(&mut Loop, Result<T, String>) + 'static,
    ) -> Reply<T> {
        let answer = OneShot::new(lp.callback_queue(), |lp, result| {
            receiver(lp, result.unwrap_or_else(|| Err("dropped without an answer".into())));
        });
        Reply { signal, answer }
    }

    /// Calls `done` within `limit`. A success that comes after that goes to `late`.
    pub(super) fn within(
        lp: &mut Loop,
        limit: Duration,
        abort: AbortController,
        done: impl FnOnce(&mut Loop, Result<T, String>) + 'static,
        late: impl FnOnce(&mut Loop, T) + 'static,
    ) -> Reply<T> {
        let (done, signal) = (Rc::new(Cell::new(Some(done))), abort.signal());
        let unanswered = done.clone();
        let timer = lp.set_timeout(limit, move |lp| {
            abort.abort(AbortReason::TimedOut);
            if let Some(done) = unanswered.take() {
                done(lp, Err(format!("no answer within {} ms", limit.as_millis())));
            }
        });
        Reply::new(lp, signal, move |lp, result| {
            lp.clear_timeout(timer);
            match (done.take(), result) {
                (Some(done), result) => done(lp, result),
                (None, Ok(value)) => late(lp, value),
                (None, Err(_)) => {}
            }
        })
    }

    /// The call succeeded.
    pub fn ok(self, value: T) {
        self.answer.send(Ok(value));
    }

    /// The call failed.
    pub fn fail(self, error: impl Display) {
        self.answer.send(Err(error.to_string()));
    }

    /// [`ok`](Self::ok) or [`fail`](Self::fail), as `result` says.
    pub fn finish(self, result: Result<T, impl Display>) {
        match result {
            Ok(value) => self.ok(value),
            Err(error) => self.fail(error),
        }
    }

    /// Makes a blocking `call` on `pool`, and sends its result or the pool's error. The call is
    /// dropped if the [`signal`](Self::signal) fires before it has a thread.
    ///
    /// It needs the feature `pool`.
    #[cfg(feature = "pool")]
    #[track_caller]
    pub fn run_on<S: 'static, E: Display>(
        self,
        lp: &mut Loop,
        pool: &crate::pool::Pool<S>,
        call: impl FnOnce(&mut S) -> Result<T, E> + Send + 'static,
    ) where
        T: Send,
    {
        let call = move |state: &mut S| call(state).map_err(|error| error.to_string());
        pool.run_unless(lp, &self.signal(), call, |_, result| self.finish(result));
    }

    /// Fires when the call times out, and for a claim also when the shutdown begins. Jobs that a
    /// claim has taken should be sent all the same: the worker gives them back.
    pub fn signal(&self) -> AbortSignal {
        self.signal.clone()
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("signal", &self.signal).finish_non_exhaustive()
    }
}
