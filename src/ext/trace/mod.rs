//! A record of what a loop, its servers and its shutdown did, written as JSON lines.
//!
//! It needs the Cargo [feature](crate#features) `trace`.
//!
//! A program with a [`Lifecycle`](crate::Lifecycle) needs only `TRACE_FILE=trace.jsonl` in its
//! environment. Any other calls [`Loop::trace_to_file`], or keeps the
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
//! A trace is bounded: a full one drops its older traffic, says how much, and keeps the
//! shutdown's steps. `docs/tracing.md` has the format, and how to draw it or play it.

mod file;
mod format;
mod recorder;
mod ring;

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Once;
use std::time::Instant;
use std::{fmt, io};

use file::TraceFile;
use recorder::Recorder;

use crate::probe::{Detail, Event};
use crate::{Loop, Probe};

/// What a loop has recorded since [`Loop::start_trace`]. Clones are the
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
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace").finish_non_exhaustive()
    }
}

impl Loop {
    /// Starts to record what this loop, its servers and its lifecycle do. If it is recording
    /// already, this is the same [`Trace`].
    pub fn start_trace(&mut self) -> Trace {
        TraceProbe::of(self).trace.clone()
    }

    /// [Starts a trace](Self::start_trace), and writes each event to `path` as it happens. So a
    /// process that is killed leaves its latest events there. The file has the trace's bound.
    ///
    /// A pipe, a device or a symbolic link is written only when [`run`](Self::run) returns. A write
    /// that fails is logged, and the exit code stays as it is.
    ///
    /// # Errors
    /// If the file cannot be created, which is tried at once.
    pub fn trace_to_file(&mut self, path: impl Into<PathBuf>) -> io::Result<()> {
        let path = path.into();
        // Before the trace starts, so that a failure leaves the loop as it was.
        file::check(&path)?;
        let probe = TraceProbe::of(self);
        let file = TraceFile::new(&path, &probe.trace.0.borrow());
        probe.file.replace(Some(file));
        Ok(())
    }
}

thread_local! {
    static NEXT_LOOPS_FILE: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
}

/// Has the next [`Loop`] that this thread makes [trace to `path`](Loop::trace_to_file). This is for
/// tracing code that makes its own loop, without changing that code.
///
/// If the file cannot be created, [`Loop::new`] returns the error.
pub fn trace_next_loop(path: impl Into<PathBuf>) {
    NEXT_LOOPS_FILE.set(Some(path.into()));
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        Loop::set_up_each(|lp| {
            // A loop that is starting to run was made earlier.
            let path = if lp.is_running() { None } else { NEXT_LOOPS_FILE.take() };
            path.map_or(Ok(()), |path| lp.trace_to_file(path))
        });
    });
}

struct TraceProbe {
    trace: Trace,
    file: RefCell<Option<TraceFile>>,
}

impl TraceProbe {
    /// A loop has at most one.
    fn of(lp: &Loop) -> Rc<TraceProbe> {
        lp.find_probe().unwrap_or_else(|| {
            let trace = Trace(Rc::new(RefCell::new(Recorder::new(manual_time(lp)))));
            let probe = Rc::new(TraceProbe { trace, file: RefCell::default() });
            lp.add_probe(Detail::Everything, probe.clone());
            probe
        })
    }
}

impl Probe for TraceProbe {
    fn on_event(&self, lp: &Loop, event: &Event) {
        let mut recorder = self.trace.0.borrow_mut();
        (recorder.manual_time, recorder.queued) = (manual_time(lp), lp.queued());
        recorder.record(event);
        match (event, &mut *self.file.borrow_mut()) {
            (Event::Exit(_), Some(file)) => file.finish(&recorder),
            (_, Some(file)) => file.follow(&recorder),
            (_, None) => {}
        }
    }
}

fn manual_time(lp: &Loop) -> Option<Instant> {
    lp.clock.is_manual().then(|| lp.now())
}
