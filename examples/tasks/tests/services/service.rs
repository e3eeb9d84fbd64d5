//! One run of the service.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use tempfile::NamedTempFile;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(POLL_INTERVAL);
    }
}

pub struct Service {
    process: Child,
    log: NamedTempFile,
}

impl Service {
    pub fn spawn(settings: &[(&str, String)]) -> Service {
        let log = NamedTempFile::new().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_tasks"));
        command.env_clear().envs(settings.iter().cloned());
        let process = command.stdin(Stdio::null()).stderr(log.reopen().unwrap()).spawn().unwrap();
        Service { process, log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the log says {text:?}"), || self.log().contains(text));
    }

    /// `None` if a signal ended it.
    pub fn stop(&mut self, signal: Signal) -> Option<i32> {
        kill(tasks_dev::pid_of(&self.process), signal).unwrap();
        self.exit_code()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        wait_until("the service exits", || self.process.try_wait().unwrap().is_some());
        self.process.wait().unwrap().code()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if thread::panicking() {
            eprintln!("the service's log:\n{}", self.log());
        }
    }
}
