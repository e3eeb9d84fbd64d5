//! How a loop ends: the exit code, fatal errors, and the last chance to add work.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{ExitCode, Termination};
use std::{fmt, mem};

use super::{Domain, Loop};
use crate::probe::Event;
use crate::util::OneLine;

/// The process's exit code. Return it from `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Exit(u8);

impl Exit {
    /// 0: nothing was cut short.
    pub const SUCCESS: Exit = Exit(0);
    /// 1: work that the shutdown cut short, a fatal error, a resource that failed to close, or a failed start.
    pub const FAILURE: Exit = Exit(1);
    /// 2: bad usage or a bad setting.
    pub const USAGE: Exit = Exit(2);

    /// The number that the parent process will see.
    pub fn code(self) -> u8 {
        self.0
    }
}

impl From<u8> for Exit {
    fn from(code: u8) -> Exit {
        Exit(code)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(exit.0)
    }
}

impl Termination for Exit {
    fn report(self) -> ExitCode {
        self.into()
    }
}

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

type Listeners<T> = Vec<Box<dyn FnMut(&mut Loop, &T)>>;

#[derive(Default)]
pub(super) struct Outcome {
    pub failure: Option<Exit>,
    before_exit: Listeners<()>,
    on_fatal: Listeners<Fatal>,
    on_caught_panic: Listeners<Fatal>,
    unannounced_fatals: usize,
}

impl Loop {
    /// Sets what [`run`](Self::run) will return, like Node's `process.exitCode`. It does not end
    /// the loop, and a later success never overwrites a failure.
    pub fn set_exit_code(&mut self, exit: impl Into<Exit>) {
        let exit = exit.into();
        if exit != Exit::SUCCESS {
            self.outcome.failure = Some(exit);
        }
    }

    /// Logs that some work was cut short. In a [`Lifecycle`](crate::Lifecycle)'s shutdown that also
    /// makes the exit code 1, as 0 would say that nothing was lost.
    #[cold]
    pub fn report_cut(&mut self, what: impl fmt::Display) {
        log::error!("{what}");
        if self.drain_time_left().is_some() {
            self.set_exit_code(Exit::FAILURE);
        }
    }

    /// Calls `listener` each time the loop runs empty, like Node's `beforeExit`. If it adds
    /// referenced work the loop goes on. It is not called after [`stop`](Self::stop).
    pub fn on_before_exit(&mut self, mut listener: impl FnMut(&mut Loop) + 'static) {
        self.outcome.before_exit.push(Box::new(move |lp, ()| listener(lp)));
    }

    pub(super) fn run_before_exit_listeners(&mut self) {
        if !self.stop_requested {
            self.call_listeners(|it| &mut it.before_exit, &());
        }
    }

    /// Says whether any is left of those that it called. One that panics is dropped, as telling of
    /// its panic would run it again, for ever.
    fn call_listeners<T>(
        &mut self,
        list: fn(&mut Outcome) -> &mut Listeners<T>,
        value: &T,
    ) -> bool {
        let mut listeners = mem::take(list(&mut self.outcome));
        listeners.retain_mut(|listener| self.protect(|lp| listener(lp, value)).is_some());
        let is_any_left = !listeners.is_empty();
        listeners.append(list(&mut self.outcome));
        *list(&mut self.outcome) = listeners;
        is_any_left
    }

    /// Declares that the process cannot go on: logs `error`, sets the exit code to 1 and tells
    /// the [`on_fatal`](Self::on_fatal) listeners. With none, the loop stops, as Node does on an
    /// uncaught exception. A panic in any callback has the same effect, unless a
    /// [`PanicPolicy`](crate::PanicPolicy) says otherwise.
    ///
    /// A handler that calls this, and returns without having answered, gives its request a 500.
    #[cold]
    pub fn fatal(&mut self, error: impl fmt::Display) {
        let fatal = Fatal { message: error.to_string() };
        // Before the log, as the application's logger may block.
        self.emit(Event::Fatal(&fatal));
        log::error!("fatal: {fatal}");
        self.set_exit_code(Exit::FAILURE);
        self.outcome.unannounced_fatals += 1;
        self.callbacks.defer(move |lp| lp.announce(&fatal));
    }

    /// Calls `listener` after each fatal error, in place of stopping the loop. Ending the process
    /// is then the listener's job; a [`Lifecycle`](crate::Lifecycle) does it with a short drain.
    pub fn on_fatal(&mut self, listener: impl FnMut(&mut Loop, &Fatal) + 'static) {
        self.outcome.on_fatal.push(Box::new(listener));
    }

    /// Calls `listener` after each panic that has failed only its request, by
    /// [`PanicPolicy::FailRequest`](crate::PanicPolicy::FailRequest). The panic is logged already.
    pub fn on_caught_panic(&mut self, listener: impl FnMut(&mut Loop, &Fatal) + 'static) {
        self.outcome.on_caught_panic.push(Box::new(listener));
    }

    /// How many fatal errors the listeners have yet to hear of, later in this turn or the next.
    pub(crate) fn unannounced_fatals(&self) -> usize {
        self.outcome.unannounced_fatals
    }

    /// Runs application code, and turns its panic into a fatal error and `None`. The code starts in
    /// no [`Domain`]. If it enters one, the panic fails that one's work instead.
    ///
    /// The loop's own state is sound after a panic, as a callback reaches it only through methods
    /// that have returned. The application's may not be, which is why a panic is fatal.
    pub(crate) fn protect<T>(&mut self, code: impl FnOnce(&mut Loop) -> T) -> Option<T> {
        let outer = self.callbacks.swap_domain(Domain::default());
        let result = self.catch_panic(code);
        self.callbacks.swap_domain(outer);
        self.clock.set_stale();
        result
    }

    pub(super) fn catch_panic<T>(&mut self, code: impl FnOnce(&mut Loop) -> T) -> Option<T> {
        let result = catch_unwind(AssertUnwindSafe(|| code(self)));
        result.map_err(|panic| self.caught(panic)).ok()
    }

    #[cold]
    fn caught(&mut self, panic: Box<dyn Any + Send>) {
        self.panicked(self.domain(), describe_panic(&*panic));
    }

    pub(crate) fn panicked(&mut self, domain: Domain, message: String) {
        // What follows from a panic is not part of the work that it has ended.
        self.callbacks.swap_domain(Domain::default());
        let Domain(Some(owner)) = domain else { return self.fatal(message) };
        let panic = Fatal { message: format!("{owner}: {message}") };
        log::error!("{}", OneLine(&panic));
        owner.fail();
        self.callbacks.defer(move |lp| _ = lp.call_listeners(|it| &mut it.on_caught_panic, &panic));
    }

    fn announce(&mut self, fatal: &Fatal) {
        self.outcome.unannounced_fatals -= 1;
        if !self.call_listeners(|it| &mut it.on_fatal, fatal) {
            self.stop();
        }
    }
}

pub(crate) fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let literal = panic.downcast_ref::<&str>().copied();
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    format!("panic: {}", literal.or(formatted).unwrap_or("(not a string)"))
}
