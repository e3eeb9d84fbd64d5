//! A child process, treated as a supervisor would: a signal to it alone, a grace, then SIGKILL.

use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;
use std::{env, fmt, thread};

use anyhow::{Context, Result, bail};
pub use rustix::process::Signal;
use rustix::process::{Pid, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level::{emulate_default_handler, signal_name};

use super::{Narrator, PATIENCE};

/// How much of a child's output is read. An edited program may print without end.
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
/// How many of its lines are shown.
const MAX_SHOWN_LINES: usize = 40;

/// The process group of every live [`Process`].
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By itself, with this exit code.
    Exited(i32),
    /// By the default action of the signal with this number.
    Signalled(i32),
}

impl Ending {
    /// It outstayed its grace.
    pub const KILLED: Ending = Ending::Signalled(Signal::KILL.as_raw());
    /// It had no handler for SIGTERM.
    pub const TERMINATED: Ending = Ending::Signalled(Signal::TERM.as_raw());
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Ending::Exited(code) => write!(f, "exited with code {code}"),
            Ending::KILLED => f.write_str("did not leave, and was killed by SIGKILL"),
            Ending::Signalled(signal) => write!(f, "was ended on the spot by {}", name(signal)),
        }
    }
}

/// A running child, whose output is shown as it comes. Dropping it kills all that it started.
#[derive(Debug)]
pub struct Process {
    child: Child,
    narrator: Narrator,
    news: Arc<News>,
}

#[derive(Debug, Default)]
struct News {
    seen: Mutex<Seen>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct Seen {
    lines: Vec<String>,
    output_has_ended: bool,
    ending: Option<Ending>,
}

impl News {
    fn update(&self, change: impl FnOnce(&mut Seen)) {
        change(&mut self.seen.lock().unwrap());
        self.changed.notify_all();
    }

    fn wait(&self, bound: Duration, done: impl Fn(&Seen) -> bool) -> MutexGuard<'_, Seen> {
        let seen = self.seen.lock().unwrap();
        self.changed.wait_timeout_while(seen, bound, |seen| !done(seen)).unwrap().0
    }
}

impl Process {
    pub(super) fn spawn(command: &mut Command, narrator: Narrator) -> Result<Process> {
        narrator.say(format_args!("start: {}", describe(command)));
        let (reader, writer) = os_pipe::pipe()?;
        // Locked first, so that an interrupt cannot come between starting and listing.
        let mut groups = GROUPS.lock().unwrap();
        let child = (isolated(command).stdout(writer.try_clone()?).stderr(writer).spawn())
            .with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let pid = Pid::from_child(&child);
        groups.push(pid);

        let news = Arc::new(News::default());
        let (of_output, of_ending) = (news.clone(), news.clone());
        thread::spawn(move || relay(reader, narrator, &of_output));
        thread::spawn(move || {
            let ending = await_ending(pid);
            of_ending.update(|seen| seen.ending = ending);
        });
        Ok(Process { child, narrator, news })
    }

    /// The id of the process that was started.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for its `listening on http://…` line, and returns that address.
    pub fn address(&self) -> Result<SocketAddr> {
        let line = self.wait_for("listening on http://")?;
        let address = line.split_whitespace().find_map(|word| word.strip_prefix("http://"));
        address.and_then(|text| text.parse().ok()).with_context(|| format!("no address in {line}"))
    }

    /// Returns the first line of stdout or stderr that contains `text`, waiting for it if need be.
    pub fn wait_for(&self, text: &str) -> Result<String> {
        let find = |seen: &Seen| seen.lines.iter().find(|line| line.contains(text)).cloned();
        let seen = self.news.wait(PATIENCE, |seen| seen.output_has_ended || find(seen).is_some());
        match find(&seen) {
            Some(line) => Ok(line),
            None if seen.output_has_ended => bail!("the program ended without printing {text:?}"),
            None => bail!("the program did not print {text:?} within {PATIENCE:?}"),
        }
    }

    /// Its lines so far. After [`wait_or_kill`](Self::wait_or_kill), that is all of them.
    pub fn lines(&self) -> Vec<String> {
        self.news.seen.lock().unwrap().lines.clone()
    }

    /// Whether one of its [`lines`](Self::lines) contains `text`.
    pub fn has_printed(&self, text: &str) -> bool {
        self.lines().iter().any(|line| line.contains(text))
    }

    /// Sends `signal` to this process, and not to its children.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.narrator.say(format_args!("send {}", name(signal.as_raw())));
        kill_process(Pid::from_child(&self.child), signal).context("cannot send the signal")
    }

    /// Waits for this process alone. `None` means that it is still running after `bound`.
    pub fn wait(&self, bound: Duration) -> Option<Ending> {
        self.news.wait(bound, |seen| seen.ending.is_some()).ending
    }

    /// Gives it `grace` to end, then sends SIGKILL to whatever is left of it and its children.
    pub fn wait_or_kill(&self, grace: Duration) -> Result<Ending> {
        if self.wait(grace).is_none() {
            self.narrator.say(format_args!("still running after {grace:?}: send SIGKILL"));
        }
        self.kill_group();
        let seen = self.news.wait(PATIENCE, |seen| seen.output_has_ended && seen.ending.is_some());
        self.narrator.say("the process is gone");
        seen.ending.context("the process outlived SIGKILL")
    }

    fn kill_group(&self) {
        // This fails only if nothing is left to kill.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
        // So that its last lines do not appear under the next way.
        drop(self.news.wait(PATIENCE, |seen| seen.output_has_ended));
        GROUPS.lock().unwrap().retain(|&group| group != Pid::from_child(&self.child));
        let _ = self.child.wait();
    }
}

/// Makes Ctrl-C kill every [`Process`] before it ends ours: some are built to ignore it.
pub fn kill_children_on_interrupt() -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    thread::spawn(move || {
        let signal = signals.forever().next()?;
        let groups = GROUPS.lock().unwrap();
        groups.iter().for_each(|&group| _ = kill_process_group(group, Signal::KILL));
        emulate_default_handler(signal).ok()
    });
    Ok(())
}

/// A copy of `command` in a group of its own, which a learner's `PORT` or `SENTRY_DSN` cannot reach.
fn isolated(command: &Command) -> Command {
    let mut copy = Command::new(command.get_program());
    copy.args(command.get_args()).stdin(Stdio::null()).process_group(0);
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

fn relay(output: impl Read, narrator: Narrator, news: &News) {
    let lines = BufReader::new(output.take(MAX_OUTPUT_BYTES)).split(b'\n').map_while(Result::ok);
    for (index, line) in lines.enumerate() {
        let line = String::from_utf8_lossy(&line).into_owned();
        match index {
            ..MAX_SHOWN_LINES => narrator.say(format_args!("| {}", without_timestamp(&line))),
            MAX_SHOWN_LINES => narrator.say("| (further lines are not shown)"),
            _ => {}
        }
        news.update(|seen| seen.lines.push(line));
    }
    news.update(|seen| seen.output_has_ended = true);
}

/// The logger begins each line with the date and time, and the narrator has a clock of its own.
fn without_timestamp(line: &str) -> &str {
    let is_timestamp = |word: &str| word.ends_with('Z') && word.starts_with(char::is_numeric);
    line.split_once(' ').filter(|(first, _)| is_timestamp(first)).map_or(line, |(_, rest)| rest)
}

/// Does not reap, so that the id is not reused while a [`Process`] can still signal it.
fn await_ending(pid: Pid) -> Option<Ending> {
    let status = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).ok()??;
    status.exit_status().map(Ending::Exited).or(status.terminating_signal().map(Ending::Signalled))
}

fn name(signal: i32) -> &'static str {
    signal_name(signal).unwrap_or("a signal")
}
