//! The loop's side of the trace: turning it on, and the one branch that it costs when off.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::Loop;
use crate::trace::{Event, Phase, Trace};

impl Loop {
    /// Starts to record what this loop, its servers and its lifecycle do. If it is recording
    /// already, this is the same [`Trace`].
    pub fn start_trace(&mut self) -> Trace {
        if let Some(trace) = self.trace() {
            return trace.clone();
        }
        let trace = Trace::new(self.clock.is_manual().then(|| self.clock.read()));
        self.handles.start_trace(trace.clone());
        trace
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
        self.trace_file = Some(path);
        self.start_trace();
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn trace(&self) -> Option<&Trace> {
        self.handles.trace.as_ref()
    }

    /// For what is rare. Elsewhere, ask for the [`trace`](Self::trace) before making an event.
    #[inline(never)]
    pub(crate) fn record(&self, event: Event) {
        self.trace().inspect(|trace| trace.record(event));
    }

    /// Called when a phase finds work, so that an empty phase costs nothing.
    #[inline(always)]
    pub(super) fn record_phase(&self, phase: Phase) {
        self.trace().inspect(|trace| trace.enter(phase));
    }

    #[cold]
    pub(super) fn finish_trace(&self) {
        // A callback that tries to run the loop has not ended it.
        let Some(trace) = self.trace().filter(|_| !self.running) else { return };
        trace.record(Event::Exit(self.exit.code()));
        let Some(path) = &self.trace_file else { return };
        if let Err(error) = write_file(path, Some(trace)) {
            log::error!("{error}");
        }
    }
}

/// With no trace, it leaves the file empty.
#[inline(never)]
fn write_file(path: &Path, trace: Option<&Trace>) -> io::Result<()> {
    let written = File::create(path).and_then(|file| trace.map_or(Ok(()), |it| it.write_to(file)));
    written.map_err(|error| {
        let message = format!("cannot write the trace to {}: {error}", path.display());
        io::Error::new(error.kind(), message)
    })
}
