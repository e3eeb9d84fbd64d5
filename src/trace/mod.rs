//! A record of what a loop, its servers and its shutdown did, written as JSON lines.
//!
//! A program with a [`Lifecycle`](crate::Lifecycle) needs only `TRACE_FILE=trace.jsonl` in its
//! environment. Any other calls [`Loop::trace_to_file`](crate::Loop::trace_to_file), or keeps the
//! [`Trace`] and writes it when it likes:
//!
//! ```
//! use std::time::Duration;
//!
//! let mut lp = lastcall::Loop::new()?;
//! let trace = lp.start_trace();
//! let timer = lp.set_timeout(Duration::from_millis(5), |_| {});
//! lp.set_label(timer, "a short wait");
//! lp.run()?;
//!
//! let mut lines = Vec::new();
//! trace.write_to(&mut lines)?;
//! assert!(String::from_utf8_lossy(&lines).contains(r#""label":"a short wait""#));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Recording is all in memory, and bounded: a full trace drops its older traffic, says how much,
//! and keeps the shutdown's steps. `docs/tracing.md` has the format, and how to draw it.

mod event;
mod recorder;
mod ring;

use std::cell::RefCell;
use std::rc::Rc;
use std::{fmt, io};

pub(crate) use event::{Change, Event, Named, Phase};
use recorder::Recorder;

use crate::moment::Moment;

/// What a loop has recorded since [`Loop::start_trace`](crate::Loop::start_trace). Clones are the
/// same trace, and it outlives its loop.
#[derive(Clone)]
pub struct Trace(Rc<RefCell<Recorder>>);

impl Trace {
    /// Writes all that it holds as JSON lines, of which the first has the format's version.
    /// Recording goes on.
    ///
    /// This waits for `to`, so a callback that calls it holds up the loop.
    pub fn write_to(&self, mut to: impl io::Write) -> io::Result<()> {
        let lines = self.0.borrow().to_lines();
        to.write_all(lines.as_bytes())?;
        to.flush()
    }

    /// `manual_time` is where a manual clock stands. Without one it reads the system's.
    pub(crate) fn new(manual_time: Option<Moment>) -> Trace {
        Trace(Rc::new(RefCell::new(Recorder::new(manual_time))))
    }

    #[cold]
    pub(crate) fn record(&self, event: Event) {
        self.0.borrow_mut().record(event);
    }

    /// The loop goes on to `phase`. [`Phase::Wait`] begins a turn.
    #[cold]
    pub(crate) fn enter(&self, phase: Phase) {
        self.0.borrow_mut().enter(Some(phase));
    }

    /// The loop hands control back to the application.
    #[cold]
    pub(crate) fn leave(&self) {
        self.0.borrow_mut().enter(None);
    }

    pub(crate) fn set_manual_time(&self, now: Moment) {
        self.0.borrow_mut().manual_time = Some(now);
    }

    /// Whether an [`Event::Request`] waits to learn which connection it was on.
    pub(crate) fn has_unplaced_requests(&self) -> bool {
        self.0.borrow().has_unplaced_requests()
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").finish_non_exhaustive()
    }
}
