//! A child together with its log.

use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::{Child, Exit, Log};

/// A running command whose output is being read. Dropping it kills its whole process group.
#[derive(Debug)]
pub struct Process {
    /// For signalling it.
    pub child: Child,
    /// Its stdout and stderr, in the order written, and those of the children that share them.
    pub log: Log,
}

impl Process {
    /// Starts `command` with no input.
    pub fn spawn(command: &mut Command) -> io::Result<Process> {
        Process::spawn_with(command, Stdio::null(), |_| {})
    }

    /// Starts `command` with this input. `on_line` sees each line before any wait for it ends.
    pub fn spawn_with(
        command: &mut Command,
        stdin: Stdio,
        on_line: impl FnMut(&str) + Send + 'static,
    ) -> io::Result<Process> {
        let (reader, writer) = os_pipe::pipe()?;
        let child = Child::spawn(command.stdin(stdin).stdout(writer.try_clone()?).stderr(writer));
        // The command holds the pipe's writing end, and the log cannot end while it does.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Process { child: child?, log: Log::read(reader, on_line) })
    }

    /// Waits until it has exited, along with every process that shares its output: a wrapper may
    /// end before the server behind it. `None` means that one is still running after `bound`.
    pub fn wait(&self, bound: Duration) -> Option<Exit> {
        let began = Instant::now();
        let log_ended = self.log.wait_for_end(bound)?;
        let exit = self.child.wait(bound.saturating_sub(began.elapsed()))?;
        Some(Exit { at: exit.at.max(log_ended), ..exit })
    }
}
