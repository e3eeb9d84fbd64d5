//! Child processes with real signals. Tests wait for their output, never for time to pass.

use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Instant;
use std::{io, thread};

use process_rig::{Child, Signal, address_in};

use super::PATIENCE;

const LASTCALL: &str = env!("CARGO_BIN_EXE_lastcall");

/// The binary, on a free port.
#[cfg(feature = "cli")]
pub fn lastcall() -> Command {
    program(LASTCALL)
}

/// One of `examples/`, on a free port.
#[cfg(feature = "cli")]
pub fn example(name: &str) -> Command {
    let path = Path::new(LASTCALL).with_file_name("examples").join(name);
    assert!(path.exists(), "{} is not built: run `cargo build --examples`", path.display());
    program(path)
}

/// The binary, on a free port, as the last argument of `wrapper`.
#[cfg(feature = "cli")]
pub fn lastcall_under(wrapper: &[&str]) -> Command {
    let mut command = program(wrapper[0]);
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.args(&wrapper[1..]).arg(LASTCALL);
    command
}

/// Any program, such as one of `apps/`, on a free port and with none of the settings that the
/// developer's shell may have.
pub fn program(path: impl AsRef<Path>) -> Command {
    let mut command = Command::new(path.as_ref());
    command.env_clear().env("PORT", "0");
    command
}

/// The rig's process as a test wants it: what goes wrong is a panic, and each wait goes on in the
/// log from where the last one stopped. Dropping it kills it, and prints the log if the test is
/// failing.
pub struct Process {
    running: process_rig::Process,
    next_line: usize,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Process {
        Process::spawn_with_stdin(command, Stdio::null())
    }

    pub fn spawn_with_stdin(command: &mut Command, stdin: Stdio) -> Process {
        let running = start(|| process_rig::Process::spawn_with(command, stdin, |_| {}));
        Process { running, next_line: 0 }
    }

    /// Spawns a server, and waits until it says where it listens.
    pub fn serve(command: &mut Command) -> (Process, SocketAddr) {
        let mut process = Process::spawn(command);
        let address = process.next_address();
        (process, address)
    }

    pub fn next_address(&mut self) -> SocketAddr {
        address_in(&self.wait_for("listening on http://")).expect("an address")
    }

    pub fn id(&self) -> u32 {
        self.running.child.id()
    }

    /// The log so far.
    pub fn text(&self) -> String {
        self.running.log.text()
    }

    /// The most memory that it has had resident.
    pub fn peak_kib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        super::number(&status, "VmHWM:")
    }

    /// Without the one that qemu-user has for itself. It needs `/proc`.
    pub fn threads(&self) -> usize {
        let all = std::fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().count();
        all - usize::from(cfg!(lastcall_qemu))
    }

    /// Leaves it fewer descriptors than it planned for, as if something else in it had taken the rest.
    pub fn limit_descriptors(&self, most: usize) {
        let options = [format!("--pid={}", self.id()), format!("--nofile={most}")];
        assert!(output_of(Command::new("prlimit").args(options)).status.success());
    }

    /// Sends a signal by its name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        signal(self.id(), name);
    }

    /// Freezes the process while `act` runs, so that it wakes to find both that and the signal.
    pub fn signal_with<T>(&self, name: &str, act: impl FnOnce() -> T) -> T {
        self.signal("STOP");
        let result = act();
        self.signal(name);
        self.signal("CONT");
        result
    }

    /// Returns the next line of the log that has `text` in it.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_for_all(&[text])
    }

    /// Waits for a line with each of `texts`, in any order, and returns the last of those lines.
    #[track_caller]
    pub fn wait_for_all(&mut self, texts: &[&str]) -> String {
        let mut last = (0, String::new());
        for text in texts {
            last = last.max(self.running.log.wait_from(self.next_line, text, PATIENCE).unwrap());
        }
        self.next_line = last.0 + 1;
        last.1
    }

    /// Waits for the end. Returns the exit code, or `None` for death by a signal, and the log.
    #[track_caller]
    pub fn wait(self) -> (Option<i32>, String) {
        let exit = self.running.wait(PATIENCE).expect("the end of the process and of its log");
        (exit.status.code(), self.running.log.text())
    }

    /// Waits for the end, asserts the exit code, and returns the log.
    #[track_caller]
    pub fn expect_exit(self, expected: i32) -> String {
        let (code, log) = self.wait();
        assert_eq!(code, Some(expected), "the log:\n{log}");
        log
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the log of process {}:\n{}", self.id(), self.running.log.text());
        }
    }
}

/// A child whose streams are the test's to read, or to leave unread.
pub fn unread(command: &mut Command) -> Child {
    start(|| Child::spawn(command))
}

/// Runs a command to its end, with stdout and stderr kept apart.
pub fn output_of(command: &mut Command) -> Output {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    start(|| command.spawn()).wait_with_output().unwrap()
}

/// Sends a signal by its name to any process, such as the child of a child.
pub fn signal(pid: u32, name: &str) {
    Signal::named(name).expect("a signal's name").send_to(pid).unwrap();
    // On a busy machine a process can go on serving for a while before it stops.
    let began = Instant::now();
    while name == "STOP" && !is_stopped(pid) {
        assert!(began.elapsed() < PATIENCE, "process {pid} did not stop");
        thread::yield_now();
    }
}

fn is_stopped(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("\nState:\tT")
}

fn start<T>(spawn: impl FnOnce() -> io::Result<T>) -> T {
    process_rig::kill_on_interrupt().unwrap();
    spawn().unwrap()
}
