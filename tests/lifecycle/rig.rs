//! A service that outlives its first process.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;
use std::{fs, thread};

use crate::support::client::{Client, Response, get};
use crate::support::folder::Folder;
use crate::support::process::{Process, signal};
use crate::support::{PATIENCE, after, ms};

/// Every generation writes to the first one's log, which ends only when all have. They share
/// its process group too, so a failing test leaves none running.
pub struct Service {
    pub log: Process,
    pub address: SocketAddr,
    pub pid: u32,
}

impl Service {
    pub fn start(folder: &Folder, command: &mut Command) -> Service {
        Service::of(Process::spawn(folder.configure(command)))
    }

    pub fn of(mut log: Process) -> Service {
        let address = log.next_address();
        Service { pid: log.id(), log, address }
    }

    /// Returns the successor's pid.
    pub fn begin_restart(&mut self) -> u32 {
        signal(self.pid, "USR2");
        let line = self.log.wait_for("restarting; waiting for pid");
        last_pid_in(&line)
    }

    /// Starts a successor that listens but is not ready.
    pub fn begin_held_restart(&mut self, folder: &Folder) -> u32 {
        folder.flag("hold");
        signal(self.pid, "USR2");
        // Its own line may come before the one that announces it.
        let line = self.log.wait_for("listening on http://");
        last_pid_in(&line)
    }

    /// Hears from both, since the old process serves as usual until the end of that turn.
    pub fn finish_restart(&mut self, successor: u32) {
        let took_over = format!("took over the listeners (pid {successor})");
        let let_go = format!("let go of the listener on http://{}", self.address);
        self.log.wait_for_all(&[&took_over, &let_go]);
        self.pid = successor;
    }

    pub fn restart(&mut self) {
        let successor = self.begin_restart();
        self.finish_restart(successor);
    }

    pub fn get(&self, target: &str) -> Response {
        Client::connect(self.address).get(target)
    }

    pub fn answering_pid(&self) -> u32 {
        self.get("/pid").text().parse().unwrap()
    }

    /// Asserts that the first process exited with 0, and returns the log of them all.
    pub fn stop(self) -> String {
        signal(self.pid, "TERM");
        self.log.expect_exit(0)
    }
}

pub fn last_pid_in(line: &str) -> u32 {
    line.trim_end_matches(')').rsplit(' ').next().unwrap().parse().unwrap()
}

/// Not even as a zombie.
pub fn is_gone(pid: u32) -> bool {
    !Path::new(&format!("/proc/{pid}")).exists()
}

/// An orphan may stay a zombie for as long as PID 1 likes.
pub fn has_ended(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.map_or(true, |stat| after(&stat, ") ").starts_with('Z'))
}

/// For a change in another process that raises no event.
#[track_caller]
pub fn eventually(mut is_done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < PATIENCE, "it never happened");
        thread::sleep(ms(2));
    }
}

/// A request that is in flight until it gets its one byte of body.
pub fn unfinished(address: SocketAddr) -> Client {
    let mut client = Client::connect(address);
    let head =
        "POST /echo HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n";
    assert_eq!(client.send(head).response().status, 100);
    client
}

/// Sends requests, with no retry, until `stop`. Returns how many were answered.
pub fn load(address: SocketAddr, target: &str, reuses: bool, stop: &AtomicBool) -> io::Result<u64> {
    let (mut kept, mut answered) = (None, 0);
    while !stop.load(Ordering::Relaxed) {
        let mut client = kept.take().map_or_else(|| Client::try_connect(address), Ok)?;
        client.stream.get_mut().write_all(get(target).as_bytes())?;
        let response = Response::read(&mut client.stream)?;
        assert_eq!(response.status, 200, "{target}");
        kept = (reuses && !response.closes()).then_some(client);
        answered += 1;
        if !reuses {
            // Paced, so that closed connections cannot use up the ports.
            thread::sleep(ms(1));
        }
    }
    Ok(answered)
}
