//! The event loop. It knows nothing of HTTP.
//!
//! This file has the loop itself. Each phase, and each kind of handle, has a file of its own.

mod abort;
mod channel;
mod clock;
mod delay;
mod exit;
mod fatal;
mod guard;
mod handles;
mod immediates;
mod inbox;
mod io_source;
mod poll;
mod signals;
mod timers;
mod tracing;
mod watchdog;
mod watches;

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fmt, io, mem};

pub use abort::{AbortController, AbortListener, AbortReason, AbortSignal};
pub use channel::{Channel, Sender};
pub use exit::Exit;
pub use fatal::Fatal;
pub(crate) use fatal::describe_panic;
pub use guard::Guard;
pub use handles::{ActiveHandle, Handle, HandleKind};
pub use immediates::Immediate;
pub(crate) use inbox::Inbox;
pub use io_source::IoSource;
pub use poll::Ready;
pub(crate) use poll::Source;
pub use signals::{Signal, SignalListener};
pub use timers::Timer;
pub(crate) use watches::Watch;

use crate::moment::Moment;
use crate::stderr;

type Callback = Box<dyn FnOnce(&mut Loop)>;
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
    clock: clock::Clock,
    handles: handles::Handles,
    poller: poll::Poller,
    watches: watches::Watches,
    signals: signals::SelfPipe,
    channels: channel::Channels,
    immediates: Vec<Handle>,
    inbox: Inbox,
    timers: timers::TimerQueue,
    guards: guard::Guards,
    before_exit: Vec<Listener>,
    fatal_listeners: Vec<fatal::FatalListener>,
    is_fatal_noted: bool,
    watched: Option<watchdog::Watched>,
    trace_file: Option<PathBuf>,
    exit: Exit,
    running: bool,
    stop_requested: bool,
}

impl Loop {
    /// Runs until nothing referenced is left, or until [`stop`](Self::stop), and returns the exit
    /// code for `main` to return in its turn. Its last act is to flush the queue of a
    /// [`Logger`](crate::logging::Logger).
    ///
    /// # Errors
    /// If the system's poll fails, or if a callback of this loop calls it.
    pub fn run(&mut self) -> io::Result<Exit> {
        let exit = self.enter(|lp| {
            loop {
                while lp.is_alive() {
                    lp.turn(lp.poll_timeout())?;
                }
                lp.run_before_exit_listeners();
                if !lp.is_alive() {
                    return Ok(lp.exit);
                }
            }
        });
        self.finish_trace();
        stderr::flush();
        exit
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
        !self.stop_requested && (self.handles.any_referenced() || !self.inbox.is_empty())
    }

    /// How long the poll may sleep: not at all if work is waiting, else until the next timer,
    /// else for as long as it likes.
    fn poll_timeout(&self) -> Option<Duration> {
        if self.has_runnable_work() {
            return Some(Duration::ZERO);
        }
        let due = self.timers.next_due().min(self.watches.next_deadline());
        (due != Moment::NEVER).then(|| due.since(self.clock.read()))
    }

    fn has_runnable_work(&self) -> bool {
        !self.immediates.is_empty() || !self.inbox.is_empty() || self.watches.any_unfinished()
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
        Ok(Loop {
            clock,
            handles: Default::default(),
            poller: poll::Poller::new()?,
            watches: Default::default(),
            signals: Default::default(),
            channels: Default::default(),
            immediates: Vec::new(),
            inbox: Inbox::default(),
            timers: Default::default(),
            guards: Default::default(),
            before_exit: Vec::new(),
            fatal_listeners: Vec::new(),
            is_fatal_noted: false,
            watched: None,
            trace_file: None,
            exit: Exit::SUCCESS,
            running: false,
            stop_requested: false,
        })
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
        self.enter(|lp| {
            while !lp.stop_requested {
                let left = end.since(lp.clock.read());
                let timeout = lp.poll_timeout();
                lp.turn(Some(timeout.map_or(left, |timeout| timeout.min(left))))?;
                let was_quiet = timeout != Some(Duration::ZERO) && !lp.poller.found_events();
                if left.is_zero() && (was_quiet || !lp.clock.is_manual()) {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Runs until `done` says so, or until [`stop`](Self::stop).
    pub(crate) fn run_until(&mut self, done: impl Fn() -> bool) -> io::Result<()> {
        self.enter(|lp| {
            while !done() && !lp.stop_requested {
                lp.turn(lp.poll_timeout())?;
            }
            Ok(())
        })
    }

    /// Makes [`run`](Self::run) return after this turn, whatever is still referenced.
    ///
    /// This is the last resort of a shutdown. Unlike `process::exit` it lets destructors run,
    /// but pending work is abandoned all the same.
    pub fn stop(&mut self) {
        self.stop_requested = true;
    }

    /// The time on this loop's clock.
    pub fn now(&self) -> Instant {
        self.clock.instant()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running
    }

    fn enter<T>(&mut self, turns: impl FnOnce(&mut Loop) -> io::Result<T>) -> io::Result<T> {
        if mem::replace(&mut self.running, true) {
            return Err(io::Error::other("a callback tried to run the loop that is calling it"));
        }
        let _writes_waiting_logs = stderr::attach(self.registry(), poll::STDERR_TOKEN);
        let result = self.under_watchdog(turns);
        self.trace().inspect(|trace| trace.leave());
        self.running = false;
        self.stop_requested = false;
        result
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        // Callbacks in the inbox often hold the inbox, and would keep each other for ever.
        self.inbox.shut();
    }
}

impl fmt::Debug for Loop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loop").field("active", &self.active_handles()).finish_non_exhaustive()
    }
}
