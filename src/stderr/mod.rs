//! The process's one writer to stderr, which never waits for the reader.
//!
//! A line is written at once if there is room, and otherwise joins the [`Backlog`]. Only while
//! there is one is stderr registered with the running loops, so an idle loop is never woken. Any
//! thread can do that registering, which is why a line from a pool needs no waker.

mod backlog;

use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use backlog::Backlog;
pub(crate) use backlog::Priority;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

use crate::sys::Stderr;

/// How long a flush waits when no shutdown has set a deadline.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Until it is opened, every function here does nothing.
static WRITER: OnceLock<Writer> = OnceLock::new();

struct Writer {
    stderr: Stderr,
    state: Mutex<State>,
}

/// Its lock is never held over a wait, or over application code.
struct State {
    backlog: Backlog,
    running_loops: Vec<Arc<RunningLoop>>,
    is_registered: bool,
    deadline: Option<Instant>,
}

/// `describe_drops` makes the line that tells how many others were lost.
pub(crate) fn open(describe_drops: fn(u64) -> String) {
    WRITER.get_or_init(|| {
        let backlog = Backlog::new(describe_drops);
        let state =
            State { backlog, running_loops: Vec::new(), is_registered: false, deadline: None };
        Writer { stderr: Stderr::open(), state: Mutex::new(state) }
    });
}

/// `line` ends with its line feed.
pub(crate) fn write(line: String, priority: Priority) {
    if let Some((stderr, mut state)) = lock() {
        state.backlog.push(line, priority);
        state.write_backlog(stderr);
    }
}

/// Writes what stderr has room for.
pub(crate) fn write_backlog() {
    if let Some((stderr, mut state)) = lock() {
        state.write_backlog(stderr);
    }
}

pub(crate) fn dropped_lines() -> u64 {
    lock().map_or(0, |(_, state)| state.backlog.dropped())
}

/// From now on, a [`flush`] gives up when `budget` has passed.
pub(crate) fn limit_flush(budget: Duration) {
    if let Some((_, mut state)) = lock() {
        state.deadline = Instant::now().checked_add(budget);
    }
}

/// Waits, within bounds, until the backlog is written. While a loop is running it does not wait:
/// that loop will write the rest, and may be the caller.
pub(crate) fn flush() {
    let usual_deadline = Instant::now() + FLUSH_TIMEOUT;
    while let Some((stderr, mut state)) = lock() {
        state.write_backlog(stderr);
        let left = state.deadline.unwrap_or(usual_deadline).duration_since(Instant::now());
        if state.backlog.is_empty() || !state.running_loops.is_empty() || left.is_zero() {
            return;
        }
        drop(state);
        stderr.wait_for_room(left);
    }
}

struct RunningLoop {
    registry: Registry,
    token: Token,
}

/// Until it is dropped, a loop gets an event when it should call [`write_backlog`].
pub(crate) struct Attachment(Arc<RunningLoop>);

/// `None` if there is no writer, or no descriptor to spare. A backlog then moves with each new
/// line.
pub(crate) fn attach(registry: &Registry, token: Token) -> Option<Attachment> {
    let (stderr, mut state) = lock()?;
    let running = Arc::new(RunningLoop { registry: registry.try_clone().ok()?, token });
    // That was an earlier loop's shutdown.
    state.deadline.take_if(|deadline| *deadline < Instant::now());
    state.change_loops(stderr, |loops| loops.push(running.clone()));
    Some(Attachment(running))
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if let Some((stderr, mut state)) = lock() {
            state.change_loops(stderr, |loops| loops.retain(|it| !Arc::ptr_eq(it, &self.0)));
        }
    }
}

fn lock() -> Option<(&'static Stderr, MutexGuard<'static, State>)> {
    let Writer { stderr, state } = WRITER.get()?;
    Some((stderr, state.lock().unwrap_or_else(PoisonError::into_inner)))
}

impl State {
    fn write_backlog(&mut self, stderr: &Stderr) {
        self.backlog.write_with(&mut |bytes| stderr.write(bytes));
        self.set_registered(stderr, !self.backlog.is_empty());
    }

    fn change_loops(&mut self, stderr: &Stderr, change: impl FnOnce(&mut Vec<Arc<RunningLoop>>)) {
        self.set_registered(stderr, false);
        change(&mut self.running_loops);
        self.write_backlog(stderr);
    }

    fn set_registered(&mut self, stderr: &Stderr, wanted: bool) {
        if std::mem::replace(&mut self.is_registered, wanted) == wanted {
            return;
        }
        let descriptor = stderr.as_raw_fd();
        let source = &mut SourceFd(&descriptor);
        for RunningLoop { registry, token } in self.running_loops.iter().map(Arc::as_ref) {
            // There is nowhere to report a failure, and the next line moves the backlog anyway.
            let _ = match wanted {
                true => registry.register(source, *token, Interest::WRITABLE),
                false => registry.deregister(source),
            };
        }
    }
}
