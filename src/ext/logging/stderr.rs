//! The process's one writer to stderr, which never waits for the reader.
//!
//! A line is written at once if there is room, and otherwise joins the [`Backlog`], and the loops
//! are woken. A loop watches stderr only while there is a backlog, so an idle one sleeps on.

use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};
use std::{io, mem};

use mio::unix::SourceFd;
use mio::{Interest, Waker};

use super::backlog::{Backlog, Priority};
use crate::event_loop::{Probe, Source, Watch};
use crate::probe::{Detail, Event};
use crate::sys::Stderr;
use crate::{Loop, Ready};

/// How long a flush waits when no shutdown has set a deadline.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Until it is opened, every function here does nothing.
static WRITER: OnceLock<Writer> = OnceLock::new();

struct Writer {
    stderr: Stderr,
    state: Mutex<State>,
}

/// Its lock is never held over a wait, or over anything that may log, as mio does.
struct State {
    backlog: Backlog,
    wakers: Vec<Weak<Waker>>,
    running_loops: usize,
    /// What the last loop to stop had left of its shutdown. A flush may come after that loop is gone.
    flush_by: Option<Instant>,
}

/// `describe_drops` makes the line that tells how many others were lost.
pub(super) fn open(describe_drops: fn(u64) -> String) {
    WRITER.get_or_init(|| {
        let backlog = Backlog::new(describe_drops);
        let state = State { backlog, wakers: Vec::new(), running_loops: 0, flush_by: None };
        Writer { stderr: Stderr::open(), state: Mutex::new(state) }
    });
    Loop::set_up_each(attach);
}

/// `line` ends with its line feed.
pub(super) fn write(line: String, priority: Priority) {
    let Some((stderr, mut state)) = lock() else { return };
    let was_empty = state.backlog.is_empty();
    state.backlog.push(line, priority);
    if state.write_backlog(stderr) && was_empty {
        state.wakers.retain(|waker| waker.upgrade().is_some_and(|waker| waker.wake().is_ok()));
    }
}

pub(super) fn dropped_lines() -> u64 {
    lock().map_or(0, |(_, state)| state.backlog.dropped())
}

/// Waits, within bounds, until the backlog is written. While a loop is running it does not wait:
/// that loop will write the rest, and may be the caller.
pub(super) fn flush() {
    let usual_deadline = Instant::now() + FLUSH_TIMEOUT;
    while let Some((stderr, mut state)) = lock() {
        let has_more = state.write_backlog(stderr);
        let left = state.flush_by.unwrap_or(usual_deadline).duration_since(Instant::now());
        if !has_more || state.running_loops > 0 || left.is_zero() {
            return;
        }
        drop(state);
        stderr.wait_for_room(left);
    }
}

fn lock() -> Option<(&'static Stderr, MutexGuard<'static, State>)> {
    let Writer { stderr, state } = WRITER.get()?;
    Some((stderr, state.lock().unwrap_or_else(PoisonError::into_inner)))
}

impl State {
    /// Writes what stderr has room for, and says whether any is left.
    fn write_backlog(&mut self, stderr: &Stderr) -> bool {
        self.backlog.write_with(&mut |bytes| stderr.write(bytes));
        !self.backlog.is_empty()
    }
}

/// With no descriptor to spare for a waker, a backlog moves only with each new line.
fn attach(lp: &mut Loop) -> io::Result<()> {
    lp.add_probe(Detail::Milestones, Rc::new(FlushAtExit));
    let source = lp.add_source("log queue", |lp, handle| {
        let waker = Arc::downgrade(&lp.poller.waker()?);
        lock().into_iter().for_each(|(_, mut state)| state.wakers.push(waker.clone()));
        let watch = lp.poller.watch_waker((handle.0, 0));
        lp.poller.resume(watch);
        Ok(BacklogWriter { watch, is_registered: false })
    });
    if let Ok(source) = source {
        lp.set_label(source, "the log queue");
        lp.unref(source);
    }
    Ok(())
}

struct BacklogWriter {
    watch: Watch,
    is_registered: bool,
}

impl Source for BacklogWriter {
    fn on_ready(&mut self, lp: &mut Loop, _: u32, _: Ready) {
        let Some((stderr, mut state)) = lock() else { return };
        let has_more = state.write_backlog(stderr);
        drop(state);
        let (registry, fd) = (lp.poller.registry(), stderr.as_raw_fd());
        let source = &mut SourceFd(&fd);
        // There is nowhere to report a failure, and the next line moves the backlog anyway.
        let _ = match (mem::replace(&mut self.is_registered, has_more), has_more) {
            (false, true) => registry.register(source, self.watch.token(), Interest::WRITABLE),
            (true, false) => registry.deregister(source),
            _ => Ok(()),
        };
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        lp.poller.unwatch(self.watch);
    }
}

struct FlushAtExit;

impl Probe for FlushAtExit {
    fn on_event(&self, lp: &Loop, event: &Event) {
        match event {
            Event::RunStarted => lock().into_iter().for_each(|(_, mut it)| it.running_loops += 1),
            Event::RunStopped => lock().into_iter().for_each(|(_, mut state)| {
                state.running_loops -= 1;
                state.flush_by = lp.shutdown_time_left().map(|left| Instant::now() + left);
            }),
            Event::Exit(_) => flush(),
            _ => {}
        }
    }
}
