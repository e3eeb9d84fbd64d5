//! A record of what a loop, its servers and its shutdown did, written as JSON lines.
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
//! Recording is all in memory, and bounded: a full trace drops its older traffic, says how much,
//! and keeps the shutdown's steps. `docs/tracing.md` has the format, and how to draw it.

mod format;
mod recorder;
mod ring;

use std::cell::RefCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fmt, io};

use recorder::Recorder;

use crate::Loop;
use crate::event_loop::Probe;
use crate::probe::{Detail, Event};
use crate::util::Moment;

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

    /// [Starts a trace](Self::start_trace), and writes it to `path` when [`run`](Self::run)
    /// returns. A process that is killed leaves the file empty. If the write fails, that is logged,
    /// and the exit code stays as it is.
    ///
    /// # Errors
    /// If the file cannot be created, which is tried at once.
    pub fn trace_to_file(&mut self, path: impl Into<PathBuf>) -> io::Result<()> {
        let path = path.into();
        write_file(&path, None)?;
        TraceProbe::of(self).file.replace(Some(path));
        Ok(())
    }
}

struct TraceProbe {
    trace: Trace,
    file: RefCell<Option<PathBuf>>,
}

impl TraceProbe {
    /// A loop has at most one.
    fn of(lp: &Loop) -> Rc<TraceProbe> {
        lp.probes.find().unwrap_or_else(|| {
            let trace = Trace(Rc::new(RefCell::new(Recorder::new(manual_time(lp)))));
            let probe = Rc::new(TraceProbe { trace, file: RefCell::default() });
            lp.probes.add(Detail::Everything, probe.clone());
            lp.emit_open_handles();
            probe
        })
    }
}

impl Probe for TraceProbe {
    fn on_event(&self, lp: &Loop, event: &Event) {
        self.trace.0.borrow_mut().manual_time = manual_time(lp);
        self.trace.0.borrow_mut().record(event);
        if let (Event::Exit(_), Some(path)) = (event, &*self.file.borrow()) {
            if let Err(error) = write_file(path, Some(&self.trace)) {
                // `RUST_LOG` filters know this line as the loop's.
                log::error!(target: "lastcall::event_loop::tracing", "{error}");
            }
        }
    }
}

fn manual_time(lp: &Loop) -> Option<Moment> {
    lp.clock.is_manual().then(|| lp.clock.read())
}

/// With no trace, it leaves the file empty.
fn write_file(path: &Path, trace: Option<&Trace>) -> io::Result<()> {
    let written = File::create(path).and_then(|file| trace.map_or(Ok(()), |it| it.write_to(file)));
    written.map_err(|error| {
        let message = format!("cannot write the trace to {}: {error}", path.display());
        io::Error::new(error.kind(), message)
    })
}
