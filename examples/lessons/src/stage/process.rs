//! A child process, treated as a supervisor would: a signal to it alone, a grace, then SIGKILL.

use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt};

use anyhow::{Context, Result};
use process_rig::{Exit, Signal};

use super::witness::Witness;
use super::{Narrator, PATIENCE};

/// How many of a child's lines are shown. An edited program may print without end.
const MAX_SHOWN_LINES: usize = 40;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By itself, with this exit code.
    Exited(i32),
    /// By the default action of this signal.
    Signalled(Signal),
}

impl Ending {
    /// It outstayed its grace.
    pub const KILLED: Ending = Ending::Signalled(Signal::KILL);
    /// It had no handler for SIGTERM.
    pub const TERMINATED: Ending = Ending::Signalled(Signal::TERM);

    fn of(Exit { status, .. }: Exit) -> Option<Ending> {
        status.code().map(Ending::Exited).or(status.signal().map(Signal).map(Ending::Signalled))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Ending::Exited(code) => write!(f, "exited with code {code}"),
            Ending::KILLED => f.write_str("did not leave, and was killed by SIGKILL"),
            Ending::Signalled(signal) => write!(f, "was ended on the spot by {signal}"),
        }
    }
}

/// A running child, whose output is shown as it comes. Dropping it kills all that it started.
#[derive(Debug)]
pub struct Process {
    running: process_rig::Process,
    narrator: Narrator,
    witness: Witness,
}

impl Process {
    pub(super) fn spawn(
        command: &mut Command,
        trace_file: Option<PathBuf>,
        narrator: Narrator,
    ) -> Result<Process> {
        narrator.say(format_args!("start: {}", describe(command)));
        let mut command = isolated(command);
        command.envs(trace_file.as_ref().map(|path| ("TRACE_FILE", path)));
        let running = process_rig::Process::spawn_with(&mut command, Stdio::null(), show(narrator));
        Ok(Process { running: running?, narrator, witness: Witness::new(trace_file) })
    }

    /// The id of the process that was started.
    pub fn pid(&self) -> u32 {
        self.running.child.id()
    }

    /// Waits for its `listening on http://…` line, and returns that address.
    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.running.log.wait_for_address(PATIENCE)?)
    }

    /// Returns the first line of stdout or stderr that contains `text`, waiting for it if need be.
    pub fn wait_for(&self, text: &str) -> Result<String> {
        Ok(self.running.log.wait_for(text, PATIENCE)?)
    }

    /// Its lines so far. After [`wait_or_kill`](Self::wait_or_kill), that is all of them.
    pub fn lines(&self) -> Vec<String> {
        self.running.log.lines()
    }

    /// Whether one of its [`lines`](Self::lines) contains `text`.
    pub fn has_printed(&self, text: &str) -> bool {
        self.lines().iter().any(|line| line.contains(text))
    }

    /// Sends `signal` to this process, and not to its children.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.narrator.say(format_args!("send {signal}"));
        self.witness.sent(signal, Some(self.pid()));
        Ok(self.running.child.signal(signal)?)
    }

    /// Sends `signal` to the lesson's program, which this process has started as `pid`.
    pub fn signal_its_child(&self, signal: Signal, pid: u32) -> Result<()> {
        self.witness.sent(signal, None);
        Ok(signal.send_to(pid)?)
    }

    /// Sends SIGKILL to the lesson's program, which this process has left running.
    pub fn kill_its_orphan(&self) {
        self.witness.sent(Signal::KILL, None);
        self.running.child.kill();
        self.running.log.wait_for_end(PATIENCE);
        self.witness.ended(Instant::now(), Ending::KILLED, "");
    }

    /// Waits for this process alone. `None` means that it is still running after `bound`.
    pub fn wait(&self, bound: Duration) -> Option<Ending> {
        self.running.child.wait(bound).and_then(Ending::of)
    }

    /// Gives it `grace` to end, then sends SIGKILL to whatever is left of it and its children.
    pub fn wait_or_kill(&self, grace: Duration) -> Result<Ending> {
        if self.wait(grace).is_none() {
            self.narrator.say(format_args!("still running after {grace:?}: send SIGKILL"));
        }
        let exit = self.kill();
        self.narrator.say("the process is gone");
        exit.and_then(Ending::of).context("the process outlived SIGKILL")
    }

    /// Waits for its last lines too, so that they do not appear under the next way.
    fn kill(&self) -> Option<Exit> {
        if self.wait(Duration::ZERO).is_none() {
            self.witness.sent(Signal::KILL, None);
        }
        self.running.child.kill();
        self.running.wait(PATIENCE)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some((at, ending)) = self.kill().and_then(|it| Some((it.at, Ending::of(it)?))) {
            self.witness.ended(
                at,
                ending,
                self.lines().last().map_or("", |it| without_timestamp(it)),
            );
        }
        if let Err(error) = self.witness.add_to_trace() {
            self.narrator.say(format_args!("cannot add the ending to its trace: {error:#}"));
        }
    }
}

/// A copy of `command` that a learner's `PORT` or `SENTRY_DSN` cannot reach.
fn isolated(command: &Command) -> Command {
    let mut copy = Command::new(command.get_program());
    copy.args(command.get_args());
    copy.env_clear().env("PORT", "0").envs(env::var_os("PATH").map(|path| ("PATH", path)));
    copy.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    copy
}

/// The command as one would type it, without the folders of our own programs.
fn describe(command: &Command) -> String {
    let ours = env::current_exe().unwrap_or_default();
    let variables = command.get_envs().map(|(name, value)| {
        format!("{}={}", name.to_string_lossy(), value.unwrap_or_default().to_string_lossy())
    });
    let words = [command.get_program()].into_iter().chain(command.get_args()).map(|word| {
        let short = ours.parent().and_then(|folder| Path::new(word).strip_prefix(folder).ok());
        let word = short.map_or(word, Path::as_os_str).to_string_lossy();
        if word.contains(' ') { format!("'{word}'") } else { word.into_owned() }
    });
    variables.chain(words).collect::<Vec<_>>().join(" ")
}

/// What to do with each line of a child's output.
fn show(narrator: Narrator) -> impl FnMut(&str) {
    let mut seen = 0;
    move |line| {
        match seen {
            ..MAX_SHOWN_LINES => narrator.say(format_args!("| {}", without_timestamp(line))),
            MAX_SHOWN_LINES => narrator.say("| (further lines are not shown)"),
            _ => {}
        }
        seen += 1;
    }
}

/// The logger begins each line with the date and time, and the narrator has a clock of its own.
fn without_timestamp(line: &str) -> &str {
    let is_timestamp = |word: &str| word.ends_with('Z') && word.starts_with(char::is_numeric);
    line.split_once(' ').filter(|(first, _)| is_timestamp(first)).map_or(line, |(_, rest)| rest)
}
