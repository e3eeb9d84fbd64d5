//! Child processes with real signals. Tests wait for their output, never for time to pass.

use std::io::{BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Instant;

use super::PATIENCE;

/// The binary, on a free port.
pub fn lastcall() -> Command {
    on_a_free_port(Path::new(env!("CARGO_BIN_EXE_lastcall")))
}

/// One of `examples/`, on a free port.
pub fn example(name: &str) -> Command {
    let path = Path::new(env!("CARGO_BIN_EXE_lastcall")).with_file_name("examples").join(name);
    assert!(path.exists(), "{} is not built: run `cargo build --examples`", path.display());
    on_a_free_port(&path)
}

/// The binary, on a free port, as the last argument of `wrapper`.
pub fn lastcall_under(wrapper: &[&str]) -> Command {
    let mut command = on_a_free_port(Path::new(wrapper[0]));
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.args(&wrapper[1..]).arg(env!("CARGO_BIN_EXE_lastcall"));
    command
}

/// With none of the settings that the developer's shell may have.
fn on_a_free_port(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PORT", "0");
    command
}

/// A running child, whose stdout and stderr are read as one log. Dropping it kills it, and
/// prints the log if the test is failing.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
    log: Vec<String>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Process {
        Process::spawn_with_stdin(command, Stdio::null())
    }

    pub fn spawn_with_stdin(command: &mut Command, stdin: Stdio) -> Process {
        let piped = command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let (sender, lines) = mpsc::channel();
        forward_lines(child.stdout.take().unwrap(), sender.clone());
        forward_lines(child.stderr.take().unwrap(), sender);
        Process { child, lines, log: Vec::new() }
    }

    /// Spawns a server, and waits until it says where it listens.
    pub fn serve(command: &mut Command) -> (Process, SocketAddr) {
        let mut process = Process::spawn(command);
        let address = process.next_address();
        (process, address)
    }

    pub fn next_address(&mut self) -> SocketAddr {
        let line = self.wait_for("listening on http://");
        let after = line.split("http://").nth(1).unwrap();
        after.split([' ', '"']).next().unwrap().parse().expect("an address")
    }

    pub fn id(&self) -> u32 {
        self.child.id()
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
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_for_all(&[text])
    }

    /// Waits for a line with each of `texts`, in any order, and returns the last of those lines.
    pub fn wait_for_all(&mut self, texts: &[&str]) -> String {
        let (deadline, mut missing) = (Instant::now() + PATIENCE, texts.to_vec());
        while let Some(line) = self.next_line(deadline) {
            missing.retain(|text| !line.contains(text));
            if missing.is_empty() {
                return line;
            }
        }
        panic!("the log ended without {missing:?}");
    }

    /// Waits for the end. Returns the exit code, or `None` for death by a signal, and the log.
    pub fn wait(mut self) -> (Option<i32>, String) {
        let deadline = Instant::now() + PATIENCE;
        while self.next_line(deadline).is_some() {}
        (self.child.wait().unwrap().code(), self.log.join("\n"))
    }

    /// Waits for the end, asserts the exit code, and returns the log.
    #[track_caller]
    pub fn expect_exit(self, expected: i32) -> String {
        let (code, log) = self.wait();
        assert_eq!(code, Some(expected), "the log:\n{log}");
        log
    }

    fn next_line(&mut self, deadline: Instant) -> Option<String> {
        match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => {
                self.log.push(line.clone());
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("timed out waiting for the log"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            self.log.extend(self.lines.try_iter());
            eprintln!("the log of process {}:\n{}", self.id(), self.log.join("\n"));
        }
    }
}

/// Through the shell's built-in, which needs no `unsafe` and no procps.
pub fn signal(pid: u32, name: &str) {
    let sent = Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]).status();
    assert!(sent.unwrap().success(), "cannot send {name} to {pid}");
}

fn forward_lines(from: impl Read + Send + 'static, to: Sender<String>) {
    let mut lines = BufReader::new(from).lines().map_while(Result::ok);
    thread::spawn(move || lines.try_for_each(|line| to.send(line)));
}
