//! One server process: starting, pausing and stopping it.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use process_rig::{Port, Process, Signal};
use tempfile::TempDir;

use crate::Result;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct Recipe {
    pub name: &'static str,
    pub command: Command,
    /// What it logs once it takes connections.
    pub ready_line: &'static str,
    pub stop_signal: Signal,
    pub url: String,
    /// Deleted with the recipe.
    pub _folder: TempDir,
    /// Kept free while the server is down.
    pub _port: Port,
}

/// A private server.
pub struct Server {
    recipe: Recipe,
    process: Option<Process>,
    paused: Vec<u32>,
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
        let process = self.process.insert(Process::spawn(&mut self.recipe.command)?);
        match process.log.wait_for(self.recipe.ready_line, START_TIMEOUT) {
            Ok(_) => Ok(()),
            Err(_) => {
                Err(format!("{} did not start:\n{}", self.recipe.name, process.log.text()).into())
            }
        }
    }

    /// Stops it, and keeps its data.
    pub fn stop(&mut self) {
        self.resume();
        if let Some(process) = self.process.take() {
            let _ = process.child.signal(self.recipe.stop_signal);
            process.wait(STOP_TIMEOUT);
        }
    }

    /// Freezes it with SIGSTOP. The kernel still accepts its connections and acknowledges their
    /// bytes, so no TCP timeout notices. Linux only.
    pub fn pause(&mut self) -> Result<()> {
        let parent = self.process.as_ref().ok_or("it is not running")?.child.id();
        Signal::STOP.send_to(parent)?;
        self.paused.push(parent);
        // Once stopped it cannot fork or reap, so the list of its children holds.
        wait_until(STOP_TIMEOUT, || status_has(parent, "State:\tT"));
        let processes = fs::read_dir("/proc")?.flatten();
        let pids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_child = |pid: &u32| status_has(*pid, &format!("PPid:\t{parent}\n"));
        for child in pids.filter(is_child) {
            Signal::STOP.send_to(child)?;
            self.paused.push(child);
        }
        Ok(())
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&mut self) {
        for pid in self.paused.drain(..).rev() {
            let _ = Signal::CONT.send_to(pid);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn status_has(pid: u32, text: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| status.contains(text))
}

fn wait_until(timeout: Duration, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + timeout;
    while !condition() && Instant::now() < deadline {
        thread::sleep(POLL_INTERVAL);
    }
}
