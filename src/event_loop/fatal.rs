//! Errors that the process cannot go on from, panics among them.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, mem};

use super::{Exit, Loop};
use crate::trace::Event;

pub(super) type FatalListener = Box<dyn FnMut(&mut Loop, &Fatal)>;

/// A panic in a callback, or an error given to [`Loop::fatal`].
#[derive(Clone, Debug)]
pub struct Fatal {
    message: String,
}

impl fmt::Display for Fatal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fatal {}

impl Loop {
    /// Declares that the process cannot go on: logs `error`, sets the exit code to 1 and tells
    /// the [`on_fatal`](Self::on_fatal) listeners. With none, the loop stops, as Node does on an
    /// uncaught exception. A panic in any callback has the same effect.
    ///
    /// A handler that calls this, and returns without having answered, gives its request a 500.
    pub fn fatal(&mut self, error: impl fmt::Display) {
        self.declare_fatal(&error);
    }

    /// Before a callback, so that [`is_fatal_noted`](Self::is_fatal_noted) speaks of it alone.
    pub(crate) fn clear_fatal_note(&mut self) {
        self.is_fatal_noted = false;
    }

    pub(crate) fn is_fatal_noted(&self) -> bool {
        self.is_fatal_noted
    }

    #[cold]
    fn declare_fatal(&mut self, error: &dyn fmt::Display) {
        // First, as the application's logger may block.
        self.arm_watchdog_for_fatal_error();
        self.is_fatal_noted = true;
        let fatal = Fatal { message: error.to_string() };
        log::error!("fatal: {fatal}");
        self.record(Event::Failure(&fatal));
        self.set_exit_code(Exit::FAILURE);
        self.inbox.defer(move |lp| lp.announce(&fatal));
    }

    /// Calls `listener` after each fatal error, in place of stopping the loop. Ending the process
    /// is then the listener's job; a [`Lifecycle`](crate::Lifecycle) does it with a short drain.
    pub fn on_fatal(&mut self, listener: impl FnMut(&mut Loop, &Fatal) + 'static) {
        self.fatal_listeners.push(Box::new(listener));
    }

    /// Runs application code, and turns its panic into a fatal error and `None`.
    ///
    /// The loop's own state is sound after a panic, as a callback reaches it only through methods
    /// that have returned. The application's may not be, which is why a panic is fatal.
    #[inline(always)]
    pub(crate) fn protect<T>(&mut self, code: impl FnOnce(&mut Loop) -> T) -> Option<T> {
        catch_unwind(AssertUnwindSafe(|| code(self))).map_err(|panic| self.panicked(panic)).ok()
    }

    #[cold]
    fn panicked(&mut self, panic: Box<dyn Any + Send>) {
        self.fatal(describe_panic(&*panic));
    }

    fn announce(&mut self, fatal: &Fatal) {
        let mut listeners = mem::take(&mut self.fatal_listeners);
        // A listener that panics is dropped, or it would be told of its own panic for ever.
        listeners.retain_mut(|listener| self.protect(|lp| listener(lp, fatal)).is_some());
        if listeners.is_empty() {
            self.stop();
        }
        listeners.append(&mut self.fatal_listeners);
        self.fatal_listeners = listeners;
    }
}

pub(crate) fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let literal = panic.downcast_ref::<&str>().copied();
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    format!("panic: {}", literal.or(formatted).unwrap_or("(not a string)"))
}
