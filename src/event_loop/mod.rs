//! The event loop. It knows nothing of HTTP.
//!
//! This file has the loop and its turn. `handles` has what keeps it alive, and `poll`, `signals`
//! and `timers` have the phases that wait for something.

mod abort;
mod callbacks;
mod channel;
mod clock;
mod deadline;
mod domain;
pub(crate) mod exit;
mod handles;
mod io_source;
mod latch;
mod one_shot;
mod poll;
pub(crate) mod poller;
mod probes;
mod signals;
mod source;
mod timers;
pub mod wait;
mod wait_queue;

use std::time::{Duration, Instant};
use std::{fmt, io, mem};

pub use abort::{AbortController, AbortListener, AbortReason, AbortSignal};
pub use callbacks::CallbackQueue;
pub use channel::{Channel, Sender};
pub use deadline::DeadlineListener;
pub use domain::Domain;
pub(crate) use domain::PanicOwner;
pub use exit::{Exit, Fatal};
pub use handles::{ActiveHandle, Guard, Handle, HandleKind};
pub use io_source::IoSource;
pub(crate) use poller::Watch;
pub use probes::Probe;
pub use signals::{Signal, SignalListener};
pub use source::Ready;
pub(crate) use source::Source;
pub use timers::{Immediate, Timer};

use self::callbacks::Callback;
use crate::probe::{Event, Phase};
use crate::util::Moment;

type Code = Box<dyn FnOnce(&mut Loop)>;
type Listener = Box<dyn FnMut(&mut Loop)>;

/// A single-threaded event loop with Node's phases. It runs until nothing referenced is left.
///
/// Only the loop calls your code. A method records what should happen and returns, and the
/// callback runs in a later phase, with `&mut Loop` as its first argument.
///
/// ```
/// use std::time::Duration;
/// use lastcall::{Exit, Loop};
///
/// let mut lp = Loop::new()?;
/// lp.set_timeout(Duration::from_millis(5), |_| println!("this holds the loop"));
/// let hour = lp.set_timeout(Duration::from_secs(3600), |_| println!("this does not"));
/// lp.unref(hour);
/// assert_eq!(lp.run()?, Exit::SUCCESS);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Loop {
    pub(crate) clock: clock::Clock,
    pub(crate) poller: poller::Poller,
    pub(crate) probes: probes::Probes,
    pub(crate) deadline: deadline::Deadline,
    handles: handles::Handles,
    signals: signals::SelfPipe,
    timers: timers::Timers,
    callbacks: CallbackQueue,
    outcome: exit::Outcome,
    is_running: bool,
    stop_requested: bool,
}

impl Loop {
    /// Runs until nothing referenced is left, or until [`stop`](Self::stop), and returns the exit
    /// code for `main` to return in its turn.
    ///
    /// # Errors
    /// If the system's poll fails, or if a callback of this loop calls it.
    pub fn run(&mut self) -> io::Result<Exit> {
        self.enter()?;
        let result = self.run_until_empty();
        self.leave();
        let exit = self.outcome.failure.unwrap_or(Exit::SUCCESS);
        self.emit(Event::Exit(exit.code()));
        result.map(|()| exit)
    }

    fn run_until_empty(&mut self) -> io::Result<()> {
        loop {
            while self.is_alive() {
                self.turn(self.poll_timeout())?;
            }
            self.run_before_exit_listeners();
            if !self.is_alive() {
                return Ok(());
            }
        }
    }

    fn turn(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        self.poll_io(timeout)?; // sockets, then signals
        self.run_immediates();
        self.run_close_callbacks();
        self.run_timers(); // after I/O: waiting input beats an expired timeout
        self.flush_writes();
        Ok(())
    }

    /// The whole rule of shutdown: no referenced handle and no callback owed, no next turn.
    fn is_alive(&self) -> bool {
        !self.stop_requested && (self.handles.any_referenced() || !self.callbacks.is_empty())
    }

    /// How long the poll may sleep: not at all if work is waiting, else until the next timer,
    /// else for as long as it likes.
    fn poll_timeout(&self) -> Option<Duration> {
        if self.timers.has_immediates() || !self.callbacks.is_empty() || self.poller.has_ready() {
            return Some(Duration::ZERO);
        }
        let due = self.timers.next_due().min(self.poller.next_deadline());
        (due != Moment::NEVER).then(|| due.since(self.clock.read()))
    }

    /// Tells the application of things that have ended: closed servers, aborted signals, released
    /// guards. What these callbacks defer in their turn waits for the next turn.
    fn run_close_callbacks(&mut self) {
        for _ in 0..self.callbacks.count_callbacks() {
            let Some(callback) = self.callbacks.next_callback() else { break };
            self.emit(Event::Phase(Phase::Close));
            callback.run(self);
        }
    }

    /// Last before the loop sleeps, so that all that this turn's callbacks have produced for a
    /// socket is one write.
    fn flush_writes(&mut self) {
        for _ in 0..self.callbacks.count_flushes() {
            let Some(source) = self.callbacks.next_flush() else { break };
            self.emit(Event::Phase(Phase::Flush));
            self.clock.read();
            self.dispatch(Handle(source), |source, lp| source.on_flush(lp));
        }
    }
}

impl Loop {
    /// A loop on the system's clock.
    pub fn new() -> io::Result<Loop> {
        Loop::with_clock(clock::Clock::system())
    }

    /// A loop for tests. Its clock stands still while the loop has anything to do, and jumps to the
    /// next timer when the loop would sleep, so an hour's timeout takes no time. It does not wait
    /// for other threads or processes: test a handler that uses a pool or a real upstream on
    /// [`new`](Self::new), or its deadline passes at once.
    pub fn with_manual_clock() -> io::Result<Loop> {
        Loop::with_clock(clock::Clock::manual())
    }

    fn with_clock(clock: clock::Clock) -> io::Result<Loop> {
        let mut lp = Loop {
            clock,
            poller: poller::Poller::new()?,
            probes: Default::default(),
            handles: Default::default(),
            signals: Default::default(),
            timers: Default::default(),
            callbacks: CallbackQueue::new(),
            outcome: Default::default(),
            deadline: Default::default(),
            is_running: false,
            stop_requested: false,
        };
        lp.call_new_set_ups()?;
        Ok(lp)
    }

    /// Runs until `time` has passed, whether or not anything is referenced, or until
    /// [`stop`](Self::stop).
    ///
    /// On a manual clock this is how a test moves time. It returns once nothing more can happen
    /// at the new time, so `run_for(Duration::ZERO)` lets the loop catch up.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_for(&mut self, time: Duration) -> io::Result<()> {
        let end = self.clock.read().after(time);
        self.run_while(|lp| {
            let left = end.since(lp.clock.read());
            let timeout = lp.poll_timeout();
            lp.turn(Some(timeout.map_or(left, |timeout| timeout.min(left))))?;
            let was_quiet = timeout != Some(Duration::ZERO) && !lp.poller.found_events();
            Ok(!left.is_zero() || lp.clock.is_manual() && !was_quiet)
        })
    }

    /// Runs until `done` says so after a turn, or until [`stop`](Self::stop).
    pub(crate) fn run_until(&mut self, done: impl Fn() -> bool) -> io::Result<()> {
        self.run_while(|lp| lp.turn(lp.poll_timeout()).map(|()| !done()))
    }

    /// `turn` says whether another is wanted.
    fn run_while(&mut self, turn: impl Fn(&mut Loop) -> io::Result<bool>) -> io::Result<()> {
        self.enter()?;
        let mut goes_on = Ok(true);
        while !self.stop_requested && matches!(goes_on, Ok(true)) {
            goes_on = turn(self);
        }
        self.leave();
        goes_on.map(drop)
    }

    /// Makes [`run`](Self::run) return after this turn, whatever is still referenced.
    ///
    /// This is the last resort of a shutdown. Unlike `process::exit` it lets destructors run,
    /// but pending work is abandoned all the same.
    pub fn stop(&mut self) {
        self.stop_requested = true;
    }

    /// Whether the caller is one of the loop's callbacks, where a blocking call holds up everything.
    pub fn is_running(&self) -> bool {
        self.is_running
    }

    /// The time on this loop's clock.
    pub fn now(&self) -> Instant {
        self.clock.instant()
    }

    /// How late the loop is running: the longest that the input now being handled can have waited
    /// for it. Many short callbacks add up to a delay just as one long one does.
    ///
    /// It starts from zero whenever the loop has slept, and measuring it wakes nothing.
    pub fn delay(&self) -> Duration {
        self.clock.read().since(self.poller.waiting_since())
    }

    /// Where code with no `&mut Loop` at hand can leave a callback. Clone it to keep it.
    pub fn callback_queue(&self) -> &CallbackQueue {
        &self.callbacks
    }

    /// The work that a panic in the running callback would fail.
    pub fn domain(&self) -> Domain {
        self.callbacks.domain()
    }

    /// Tells the [probes](Probe) that want to know.
    pub(crate) fn emit(&self, event: Event) {
        if self.probes.want(event.detail()) {
            self.probes.tell(self, event.detail(), &event);
        }
    }

    fn enter(&mut self) -> io::Result<()> {
        if mem::replace(&mut self.is_running, true) {
            return Err(io::Error::other("a callback tried to run the loop that is calling it"));
        }
        self.call_new_set_ups().inspect_err(|_| self.is_running = false)?;
        self.emit(Event::RunStarted);
        Ok(())
    }

    fn leave(&mut self) {
        self.emit(Event::RunStopped);
        (self.is_running, self.stop_requested) = (false, false);
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        // Callbacks in the queue often hold the queue, and would keep each other for ever.
        self.callbacks.shut();
    }
}

impl fmt::Debug for Loop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loop").field("active", &self.active_handles()).finish_non_exhaustive()
    }
}
