//! One run of the service.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use process_rig::{Process, Signal};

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

pub struct Service(Process);

impl Service {
    pub fn spawn(settings: &[(&str, String)]) -> Service {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tasks"));
        Service(Process::spawn(command.env_clear().envs(settings.iter().cloned())).unwrap())
    }

    pub fn log(&self) -> String {
        self.0.log.text()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        self.0.log.wait_for(text, PATIENCE).unwrap();
    }

    /// `None` if a signal ended it.
    pub fn stop(&self, signal: Signal) -> Option<i32> {
        self.0.child.signal(signal).unwrap();
        self.exit_code()
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.0.wait(PATIENCE).expect("the service exits").status.code()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the service's log:\n{}", self.log());
        }
    }
}
