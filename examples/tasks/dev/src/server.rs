//! One server process: starting, pausing and stopping it.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::Result;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Both servers log this, but for the first letter's case.
const READY_LINE: &str = "eady to accept connections";

/// What the terminal's Ctrl-C does to a server.
#[derive(Clone, Copy, PartialEq)]
pub enum CtrlC {
    /// It stops, so an interrupted test leaves nothing running.
    Stops,
    /// It goes on, so the service can use it while it drains.
    Spares,
}

impl CtrlC {
    pub(crate) fn apply_to(self, command: &mut Command) {
        if self == CtrlC::Spares {
            command.process_group(0);
        }
    }
}

pub(crate) struct Recipe {
    pub name: &'static str,
    pub command: Command,
    pub stop_signal: Signal,
    pub url: String,
    pub folder: TempDir,
}

/// A private server.
pub struct Server {
    recipe: Recipe,
    process: Option<Child>,
    paused: Vec<Pid>,
}

impl Server {
    pub(crate) fn start(recipe: Recipe) -> Result<Server> {
        let mut server = Server { recipe, process: None, paused: Vec::new() };
        server.restart()?;
        Ok(server)
    }

    /// How to connect, with the password.
    pub fn url(&self) -> &str {
        &self.recipe.url
    }

    /// Starts it on the same port and data, and waits until it is ready.
    pub fn restart(&mut self) -> Result<()> {
        self.stop();
        let Recipe { name, command, folder, .. } = &mut self.recipe;
        let log_path = folder.path().join("log");
        let log = File::create(&log_path)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let process = command.spawn().map_err(|error| format!("cannot run {name}: {error}"))?;
        let process = self.process.insert(process);

        let read_log = || fs::read_to_string(&log_path).unwrap_or_default();
        wait_until(START_TIMEOUT, || has_ended(process) || read_log().contains(READY_LINE));
        match read_log() {
            log if log.contains(READY_LINE) => Ok(()),
            log => Err(format!("{name} did not start:\n{log}").into()),
        }
    }

    /// Stops it, and keeps its data.
    pub fn stop(&mut self) {
        self.resume();
        let Some(mut process) = self.process.take() else { return };
        if !has_ended(&mut process) {
            let _ = kill(pid_of(&process), self.recipe.stop_signal);
            wait_until(STOP_TIMEOUT, || has_ended(&mut process));
        }
        let _ = process.kill();
        let _ = process.wait();
    }

    /// Freezes it with SIGSTOP. The kernel still accepts its connections and acknowledges their
    /// bytes, so no TCP timeout notices. Linux only.
    pub fn pause(&mut self) -> Result<()> {
        let parent = pid_of(self.process.as_ref().ok_or("it is not running")?);
        kill(parent, Signal::SIGSTOP)?;
        self.paused.push(parent);
        // Once stopped it cannot fork or reap, so the list of its children holds.
        wait_until(STOP_TIMEOUT, || status_has(parent, "State:\tT"));
        let processes = fs::read_dir("/proc")?.flatten();
        let pids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_child = |pid: &Pid| status_has(*pid, &format!("PPid:\t{parent}\n"));
        for child in pids.map(Pid::from_raw).filter(is_child) {
            kill(child, Signal::SIGSTOP)?;
            self.paused.push(child);
        }
        Ok(())
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&mut self) {
        for pid in self.paused.drain(..).rev() {
            let _ = kill(pid, Signal::SIGCONT);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A free port below those that the kernel hands out, so that it stays free across a restart.
pub fn free_port() -> Result<u16> {
    let mut candidates = (0..100).map(|_| fastrand::u16(20_000..32_000));
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    Ok(candidates.find(is_free).ok_or("found no free port on 127.0.0.1")?)
}

/// For sending a child a signal.
pub fn pid_of(process: &Child) -> Pid {
    Pid::from_raw(process.id() as i32)
}

fn has_ended(process: &mut Child) -> bool {
    !matches!(process.try_wait(), Ok(None))
}

fn status_has(pid: Pid, text: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| status.contains(text))
}

fn wait_until(timeout: Duration, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + timeout;
    while !condition() && Instant::now() < deadline {
        thread::sleep(POLL_INTERVAL);
    }
}
