//! A stderr whose reader stops, resumes or leaves.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;
use std::{env, thread};

use lastcall::Loop;
use lastcall::logging::Logger;
use process_rig::{Child, address_in};

use crate::ext::metrics::built_in::scrape;
use crate::support::alone::ONE_AT_A_TIME;
use crate::support::client::Client;
use crate::support::process::{lastcall, signal, unread};
use crate::support::{HOUR, PATIENCE, assert_has, ms};

const DROPPED: &str = "lastcall_log_lines_dropped_total";

/// Counts of 1 KiB lines: more than the kernel holds, and more than the queue holds too.
const BACKLOG: usize = 500;
const OVERFLOW: usize = 2000;

/// A child whose log is read only while a test asks for a line.
struct Stalled {
    child: Child,
    asks: Sender<()>,
    lines: Receiver<String>,
}

impl Stalled {
    fn new(child: Child, log: impl Read + Send + 'static) -> Stalled {
        let ((asks, asked), (sender, lines)) = (mpsc::channel(), mpsc::channel());
        let read = BufReader::new(log).lines().map_while(Result::ok);
        thread::spawn(move || asked.iter().zip(read).try_for_each(|((), line)| sender.send(line)));
        Stalled { child, asks, lines }
    }

    fn on_pipe(command: &mut Command) -> Stalled {
        let mut child = unread(command.stderr(Stdio::piped()));
        let log = child.stderr().take().unwrap();
        Stalled::new(child, log)
    }

    /// The lines up to the first that has `text`, and that one.
    fn read_through(&self, text: &str) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        while lines.last().is_none_or(|line| !line.contains(text)) {
            let _ = self.asks.send(());
            let line = self.lines.recv_timeout(PATIENCE);
            lines.push(line.unwrap_or_else(|_| panic!("no {text:?} after {:?}", lines.last())));
        }
        lines
    }

    fn connect(&self) -> Client {
        Client::connect(address_in(&self.read_through("listening on").pop().unwrap()).unwrap())
    }

    fn exit_code(&self) -> Option<i32> {
        self.child.wait(PATIENCE).expect("the exit").status.code()
    }
}

/// For what raises no event, while the log must stay unread.
#[track_caller]
fn wait_until(mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !done() {
        assert!(Instant::now() < deadline, "timed out");
        thread::sleep(ms(2));
    }
}

fn logging_requests() -> Command {
    let mut command = lastcall();
    command.env("ACCESS_LOG", "1");
    command
}

fn flood(client: &mut Client, lines: usize) {
    for number in 0..lines {
        assert_eq!(client.get(&format!("/?{}&n={number};", "x".repeat(1000))).status, 200);
    }
}

#[track_caller]
fn assert_whole_and_in_order(lines: &[String]) {
    for (number, line) in lines.iter().enumerate() {
        assert_has(line, &format!("\"GET /?{}&n={number};\" 200 3 ", "x".repeat(1000)));
    }
}

/// The server answers throughout, and then the log catches up with nothing else to wake the loop.
fn stalls_and_resumes(server: &Stalled) {
    let mut client = server.connect();
    flood(&mut client, OVERFLOW);
    let dropped = scrape(&mut client).get(DROPPED) as usize;
    assert!(0 < dropped && dropped < OVERFLOW - BACKLOG, "{dropped}");

    let mut lines = server.read_through("WARN  dropped");
    // The scrape's own line was dropped too.
    assert_has(&lines.pop().unwrap(), &format!("dropped {} log lines", dropped + 1));
    assert_eq!(lines.len() + dropped, OVERFLOW);
    assert_whole_and_in_order(&lines);
    client.get("/livez");
    assert_eq!(server.read_through("/livez").len(), 1);
}

#[cfg(target_os = "linux")]
fn assert_stderr_still_blocks(pid: u32) {
    let info = fs::read_to_string(format!("/proc/{pid}/fdinfo/2")).unwrap();
    let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
    assert_eq!(i32::from_str_radix(flags.trim(), 8).unwrap() & libc::O_NONBLOCK, 0);
}

#[test]
fn a_full_pipe_stops_nothing() {
    let server = Stalled::on_pipe(&mut logging_requests());
    stalls_and_resumes(&server);
    #[cfg(target_os = "linux")]
    assert_stderr_still_blocks(server.child.id());
}

#[test]
fn a_full_socket_stops_nothing() {
    let (ours, theirs) = UnixStream::pair().unwrap();
    let child = unread(logging_requests().stderr(OwnedFd::from(theirs)));
    let server = Stalled::new(child, ours);
    stalls_and_resumes(&server);
    #[cfg(target_os = "linux")]
    assert_stderr_still_blocks(server.child.id());
}

/// util-linux's `script` copies a terminal to our pipe, and stops reading it when that is full.
#[test]
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
fn a_full_terminal_stops_nothing() {
    let mut command = Command::new("script");
    command.args(["-qec", "exec \"$SERVER\" --port 0 --access-log 1", "/dev/null"]);
    command.env_clear().env("SERVER", env!("CARGO_BIN_EXE_lastcall")).env("SHELL", "/bin/sh");
    let mut child = unread(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
    let log = child.stdout().take().unwrap();
    let server = Stalled::new(child, log);
    let mut client = server.connect();
    flood(&mut client, BACKLOG);
    assert_whole_and_in_order(&server.read_through(&format!("n={};", BACKLOG - 1)));
}

#[test]
#[cfg(target_os = "linux")]
fn stderr_is_watched_only_while_lines_wait() {
    let server = Stalled::on_pipe(&mut logging_requests());
    let watched = || -> usize {
        let files = fs::read_dir(format!("/proc/{}/fdinfo", server.child.id())).unwrap();
        let infos = files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok());
        infos.map(|info| info.matches("tfd:").count()).max().unwrap()
    };
    let mut client = server.connect();
    client.get("/");
    let at_rest = watched();
    flood(&mut client, BACKLOG);
    assert_eq!(watched(), at_rest + 1);
    server.read_through(&format!("n={};", BACKLOG - 1));
    wait_until(|| watched() == at_rest);
}

/// mio logs when stderr is registered and deregistered, and that is done for the log's own sake.
#[test]
#[cfg(target_os = "linux")]
fn a_full_pipe_at_trace_level_neither_deadlocks_nor_spins() {
    let server = Stalled::on_pipe(logging_requests().env("RUST_LOG", "trace"));
    let status = format!("/proc/{}/status", server.child.id());
    // A loop that spins is always running or waiting to run.
    let is_asleep = || fs::read_to_string(&status).unwrap().contains("State:\tS");
    let mut client = server.connect();
    for _ in 0..2 {
        flood(&mut client, BACKLOG);
        wait_until(is_asleep);
        let lines = server.read_through("deregistering event source");
        assert_eq!(lines.iter().filter(|line| line.contains("&n=")).count(), BACKLOG);
        wait_until(is_asleep);
    }
    signal(server.child.id(), "TERM");
    client.expect_eof();
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_closed_pipe_kills_nothing_and_its_lines_are_counted() {
    let mut child = unread(logging_requests().stderr(Stdio::piped()));
    let first_line = BufReader::new(child.stderr().take().unwrap()).lines().next();
    let server = Stalled::new(child, std::io::empty());
    let mut client = Client::connect(address_in(&first_line.unwrap().unwrap()).unwrap());
    wait_until(|| scrape(&mut client).get(DROPPED) > 0.0);
    let before = scrape(&mut client).get(DROPPED);
    flood(&mut client, 9);
    assert_eq!(scrape(&mut client).get(DROPPED), before + 10.0);
    signal(server.child.id(), "TERM");
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn the_exit_waits_for_a_late_reader_and_a_flood_leaves_room_for_its_steps() {
    let server = Stalled::on_pipe(logging_requests().env("SHUTDOWN_TIMEOUT_MS", "60000"));
    let mut client = server.connect();
    flood(&mut client, OVERFLOW);
    signal(server.child.id(), "TERM");
    client.expect_eof();
    let log = server.read_through("exit code 0").join("\n");
    for step in ["SIGTERM: shutting down", "drained", "resources are closed", "WARN  dropped"] {
        assert!(log.contains(step), "no {step:?}");
    }
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_reader_that_never_resumes_cannot_hold_the_exit() {
    let mut command = logging_requests();
    let server = Stalled::on_pipe(command.env("SHUTDOWN_TIMEOUT_MS", "1000"));
    flood(&mut server.connect(), OVERFLOW);
    signal(server.child.id(), "TERM");
    assert_eq!(server.exit_code(), Some(0));
}

/// This test program again, running only `test`, with its log unread. `None` in that child, which
/// then has a logger.
fn in_a_child(test: &str) -> Option<Stalled> {
    const MARK: &str = "IS_CHILD_OF_A_TEST";
    if env::var_os(MARK).is_some() {
        Logger::default().install().unwrap();
        return None;
    }
    let (_crate, module) = module_path!().split_once("::").unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", &format!("{module}::{test}"), "--nocapture", ONE_AT_A_TIME])
        .env(MARK, "1");
    Some(Stalled::on_pipe(command.stdout(Stdio::piped())))
}

fn wait_for_stdout(child: &mut Stalled, text: &str) {
    let mut lines = BufReader::new(child.child.stdout().as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(text)));
}

fn log_a_backlog() {
    (0..BACKLOG).for_each(|_| log::info!("{}", "x".repeat(1000)));
}

#[test]
fn a_sleeping_loop_writes_another_threads_backlog_and_its_panic() {
    let Some(mut child) =
        in_a_child("a_sleeping_loop_writes_another_threads_backlog_and_its_panic")
    else {
        let mut lp = Loop::new().unwrap();
        lp.set_timeout(HOUR, |_| {});
        lp.set_immediate(|_| {
            thread::spawn(|| {
                log_a_backlog();
                std::panic::catch_unwind(|| panic!("two\nlines")).unwrap_err();
                println!("past the panic");
            });
        });
        lp.run().unwrap();
        return;
    };
    wait_for_stdout(&mut child, "past the panic");
    let lines = child.read_through("ERROR");
    assert_eq!(lines.len(), BACKLOG + 1);
    assert_has(&lines[BACKLOG], &format!("panic: two\\nlines (at {}:", file!()));
}

#[test]
fn with_no_shutdown_a_backlog_does_not_hold_the_loop() {
    let Some(child) = in_a_child("with_no_shutdown_a_backlog_does_not_hold_the_loop") else {
        log_a_backlog();
        Loop::new().unwrap().run().unwrap();
        return;
    };
    assert_eq!(child.exit_code(), Some(0));
}
