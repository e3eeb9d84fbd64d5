//! A blocked loop.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Instant;

use crate::support::client::{Client, Response, get, sent};
use crate::support::faults::{app, binary};
use crate::support::process::{Process, signal, unread};
use crate::support::{PATIENCE, assert_has, ms};

const SOON: (&str, &str) = ("SHUTDOWN_TIMEOUT_MS", "200");

fn blocked(command: &mut Command, target: &str) -> (Process, Client) {
    let (mut server, address) = Process::serve(command);
    let client = sent(address, target);
    server.wait_for("blocking");
    (server, client)
}

/// The server finds the request and the signal in one poll, and the request goes first. On a new
/// connection, a slow machine could reach the deadline before it had read the request.
fn signal_during(server: &Process, address: SocketAddr, name: &str, target: &str) -> Client {
    let mut client = Client::connect(address);
    assert_eq!(client.get("/block?ms=0").status, 200);
    server.signal_with(name, || _ = client.send(get(target)));
    client
}

#[track_caller]
fn expect_watchdog(server: Process, culprit: &str) {
    let log = server.expect_exit(1);
    let line = log.lines().find(|line| line.contains("watchdog:"));
    assert_has(line.unwrap_or_else(|| panic!("no watchdog in:\n{log}")), culprit);
}

#[test]
fn a_chosen_stop_signal_ends_a_blocked_binary() {
    for name in ["WINCH", "HUP", "USR2"] {
        let (server, address) = Process::serve(binary().envs([SOON, ("STOP_SIGNAL", name)]));
        let _client = signal_during(&server, address, name, "/block?ms=600000");
        expect_watchdog(server, "the handler of GET /block blocks the loop");
    }
}

#[test]
fn either_signal_ends_a_blocked_binary_and_the_log_names_the_request() {
    for name in ["TERM", "INT"] {
        let (server, address) = Process::serve(binary().envs([SOON]));
        let began = Instant::now();
        let _client = signal_during(&server, address, name, "/block?ms=600000");
        expect_watchdog(server, "the handler of GET /block blocks the loop");
        assert!(began.elapsed() >= ms(200), "it did not wait for the deadline");
    }
}

#[test]
fn its_line_is_json_when_the_log_is() {
    let (server, address) = Process::serve(binary().envs([SOON, ("LOG_FORMAT", "json")]));
    let _client = signal_during(&server, address, "TERM", "/block?ms=600000");
    let log = server.expect_exit(1);
    let last: serde_json::Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    assert!(last["message"].as_str().unwrap().contains("GET /block blocks"), "{last}");
}

#[test]
fn it_names_what_is_blocked_in_one_short_line() {
    let long = format!("/block/any/{}", "x".repeat(5000));
    for (target, culprit) in [
        ("/block/head", "GET /block/head blocks"),
        ("/block/timer", "code outside any handler"),
        ("/block/any/a\u{2028}b\u{85}", r"GET /block/any/a\u2028b\u0085 blocks"),
        (&long, "xxx blocks the loop"),
    ] {
        let (server, _client) = blocked(app().envs([SOON]), target);
        server.signal("TERM");
        expect_watchdog(server, culprit);
    }
}

#[test]
fn it_names_the_request_when_the_loop_is_not_on_the_main_thread() {
    let (server, _client) = blocked(app().arg("on-a-thread").envs([SOON]), "/block");
    server.signal("TERM");
    expect_watchdog(server, "GET /block blocks");
}

#[test]
fn it_covers_start_up() {
    let mut process = Process::spawn(app().arg("blocked-start").envs([SOON]));
    process.wait_for("blocking");
    process.signal("TERM");
    expect_watchdog(process, "code outside any handler");
}

#[test]
fn a_trigger_on_another_thread_arms_it() {
    let (server, _client) = blocked(app().envs([SOON]), "/block/trigger");
    expect_watchdog(server, "GET /block/trigger");
}

#[test]
fn a_fatal_error_brings_it_forward() {
    let settings = [("FATAL_TIMEOUT_MS", "200"), ("DRAIN_DELAY_MS", "500000")];
    let (mut server, address) = Process::serve(app().envs(settings));
    server.signal("TERM");
    server.wait_for("still accepting");
    let _client = sent(address, "/block/fatal");
    expect_watchdog(server, "GET /block/fatal");
}

#[test]
fn a_second_ctrl_c_brings_it_forward_and_repeated_signals_do_not_put_it_off() {
    for (name, timeout) in [("INT", "600000"), ("TERM", "200")] {
        let (mut server, _client) = blocked(app().env("SHUTDOWN_TIMEOUT_MS", timeout), "/block");
        // Until it is waited for, the pid stays ours, alive or not.
        let (pid, (stop, stopped)) = (server.id(), mpsc::channel::<()>());
        let repeat = thread::spawn(move || {
            while stopped.recv_timeout(ms(100)) == Err(RecvTimeoutError::Timeout) {
                signal(pid, name);
            }
        });
        server.wait_for("watchdog:");
        drop(stop);
        repeat.join().unwrap();
        server.expect_exit(1);
    }
}

#[test]
fn a_full_stderr_does_not_hold_it_up() {
    let mut command = app();
    command.envs([SOON]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = unread(&mut command);
    let mut stderr = BufReader::new(child.stderr().take().unwrap());
    let mut lines = (&mut stderr).lines().map(Result::unwrap);
    let address = lines.find_map(|line| process_rig::address_in(&line).ok());
    let _client = sent(address.unwrap(), "/block/stderr");
    let mut stdout = BufReader::new(child.stdout().take().unwrap()).lines();
    assert_eq!(stdout.next().unwrap().unwrap(), "blocking");
    signal(child.id(), "TERM");
    assert_eq!(child.wait(PATIENCE).expect("the exit").status.code(), Some(1));
}

#[test]
fn a_loop_that_comes_back_counts_its_deadline_from_the_signal() {
    let (server, mut client) = blocked(app().env("SHUTDOWN_TIMEOUT_MS", "3000"), "/block/briefly");
    server.signal("TERM");
    // Counting from the end of the block, the watchdog would come before the 504.
    assert_eq!(client.response().status, 504);
    assert_has(&server.expect_exit(1), "forced exit");
}

#[test]
fn turned_off_it_lets_a_blocked_handler_finish() {
    let (server, address) = Process::serve(binary().envs([SOON, ("WATCHDOG", "0")]));
    let mut client = signal_during(&server, address, "TERM", "/block?ms=1500");
    assert_eq!(client.response().text(), "unblocked\n");
    drop(client);
    assert!(!server.wait().1.contains("watchdog"));
}

#[test]
fn it_is_not_armed_after_the_loop_has_returned_or_on_a_manual_clock() {
    for mode in ["slow-after-run", "manual-clock"] {
        let process = Process::spawn(app().arg(mode).env("SHUTDOWN_TIMEOUT_MS", "900"));
        assert_has(&process.expect_exit(0), "main returns");
    }
}

#[test]
fn a_stray_sigalrm_ends_nothing() {
    let (server, address) = Process::serve(&mut binary());
    let mut client = server.signal_with("ALRM", || sent(address, "/"));
    assert_eq!(client.response().status, 200);
    drop(client);
    server.signal("TERM");
    server.expect_exit(0);
}

/// Returns the log of a forced exit that has twenty responses to cut short, at 100 ms each.
fn force_slowly(command: &mut Command) -> String {
    let (server, address) = Process::serve(command.arg("slow-endings").envs([SOON]));
    let mut clients: Vec<Client> = (0..20).map(|_| sent(address, "/")).collect();
    clients.iter_mut().for_each(|client| drop(Response::read_head(&mut client.stream).unwrap()));
    server.signal("TERM");
    server.expect_exit(1)
}

#[test]
fn it_spares_a_forced_exit_for_as_long_as_that_makes_progress() {
    let log = force_slowly(&mut app());
    assert!(log.contains("resources are closed") && !log.contains("watchdog"), "{log}");
    assert_has(&force_slowly(app().env("BLOCK_AFTER", "10")), "watchdog:");
}
