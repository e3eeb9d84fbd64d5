//! Critical sections in a real process: signals, the watchdog, and an update from end to end.

use std::net::SocketAddr;
use std::process::Command;

use super::rig::{Service, is_gone, last_pid_in};
use crate::ext::sse::subscriber::Subscriber;
use crate::support::client::{Client, sent};
use crate::support::folder::Folder;
use crate::support::process::{Process, output_of, program, signal};
use crate::support::{assert_has, ms};

/// It reports on its input, and finishes once the file `go` is there, or the test has ended.
pub const UPDATER: &str = "wc -c; until [ -e go -o ! -d $PWD ]; do sleep 0.02; done; echo done";

const FIRMWARE_BYTES: usize = 8 << 20;

fn updater_app(folder: &Folder) -> Command {
    let mut command = program(env!("CARGO_BIN_EXE_updater-app"));
    command.current_dir(folder.join(".")).env("UPDATER", UPDATER);
    command.env("SHUTDOWN_TIMEOUT_MS", "200");
    command
}

/// Sends the first half of the firmware.
fn begin_upload(address: SocketAddr) -> Client {
    let mut client = Client::connect(address);
    let head = format!("PUT /firmware HTTP/1.1\r\nHost: x\r\nContent-Length: {FIRMWARE_BYTES}");
    client.send(head).send("\r\n\r\n").send(vec![7; FIRMWARE_BYTES / 2]);
    client
}

fn finish_upload(mut client: Client) -> Client {
    client.send(vec![7; FIRMWARE_BYTES / 2]);
    client
}

pub fn begin_update(address: SocketAddr) -> Client {
    finish_upload(begin_upload(address))
}

/// The log says so at once, and then every second.
pub fn wait_in_section(process: &mut Process, seconds: u32) {
    (0..=seconds).for_each(|_| _ = process.wait_for("waiting for: critical section"));
}

#[test]
fn an_update_outlives_a_stop_signal_to_the_whole_group_with_its_progress_stream_open() {
    for signal in ["TERM", "INT"] {
        let folder = Folder::new();
        let (mut server, address) = Process::serve(&mut updater_app(&folder));
        let progress = Subscriber::new(sent(address, "/progress").stream);
        let mut client = begin_update(address);
        let updater = last_pid_in(&server.wait_for("updating as"));
        let kill = format!("kill -s {signal} -- -{}", server.id());
        assert!(output_of(Command::new("/bin/sh").args(["-c", &kill])).status.success());
        wait_in_section(&mut server, 1);
        folder.flag("go");

        assert_eq!(client.response().text(), "exit status: 0");
        let data = progress.filter_map(|it| Some(it.split_once("data: ")?.1.trim().to_owned()));
        assert_eq!(Vec::from_iter(data), [&FIRMWARE_BYTES.to_string(), "done"]);
        drop(client);
        assert_has(&server.expect_exit(0), "closed the disk");
        assert!(is_gone(updater));
    }
}

#[test]
fn an_upload_that_a_stop_signal_finds_half_way_is_installed() {
    let folder = Folder::new();
    folder.flag("go");
    let (mut server, address) = Process::serve(&mut updater_app(&folder));
    let client = begin_upload(address);
    server.wait_for("receiving an image");
    server.signal("TERM");
    wait_in_section(&mut server, 1);
    assert!(!server.text().contains("updating as"));
    assert_eq!(finish_upload(client).response().text(), "exit status: 0");
    server.expect_exit(0);
}

#[test]
fn an_update_outlives_a_panic_elsewhere() {
    let folder = Folder::new();
    let (mut server, address) = Process::serve(&mut updater_app(&folder));
    let mut client = begin_update(address);
    server.wait_for("updating as");
    assert_eq!(sent(address, "/panic").response().status, 500);
    wait_in_section(&mut server, 1);
    folder.flag("go");
    assert_eq!(client.response().text(), "exit status: 0");
    server.expect_exit(1);
}

#[test]
fn a_second_ctrl_c_in_overtime_kills_the_child_and_still_closes_the_resources() {
    let folder = Folder::new();
    let mut command = updater_app(&folder);
    let (mut server, address) = Process::serve(command.env("SHUTDOWN_TIMEOUT_MS", "2000"));
    let _client = begin_update(address);
    let updater = last_pid_in(&server.wait_for("updating as"));
    server.signal("INT");
    wait_in_section(&mut server, 3);
    server.signal("INT");
    let log = server.expect_exit(1);
    for line in ["gave up on critical section update", "sending SIGKILL", "closed the disk"] {
        assert_has(&log, line);
    }
    assert!(is_gone(updater));
}

#[test]
fn a_hot_restart_waits_for_the_section() {
    let folder = Folder::new();
    let (mut server, address) = Process::serve(&mut updater_app(&folder));
    let mut client = begin_update(address);
    server.wait_for("updating as");
    server.signal("USR2");
    server.wait_for("the restart waits for a critical section");
    folder.flag("go");
    assert_eq!(client.response().text(), "exit status: 0");
    drop(client);
    let successor = last_pid_in(&server.wait_for("restarting; waiting for pid"));
    server.wait_for("took over the listeners");
    signal(successor, "TERM");
    assert_has(&server.wait().1, "handover: shutting down");
}

#[test]
fn it_also_waits_for_one_that_began_while_the_successor_was_starting() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    let too_soon = service.begin_held_restart(&folder);
    assert_eq!(service.get("/toggle-section").status, 200);
    std::fs::remove_file(folder.join("hold")).unwrap();
    signal(too_soon, "USR1");
    service.log.wait_for("the restart waits for a critical section");
    assert!(is_gone(too_soon));
    assert_eq!(service.answering_pid(), service.pid);

    assert_eq!(service.get("/toggle-section").status, 200);
    let successor = last_pid_in(&service.log.wait_for("restarting; waiting for pid"));
    service.finish_restart(successor);
    assert!(!service.stop().contains("the restart failed"));
}

/// Has the loop blocked as `times` says when `signal` comes.
fn blocked(times: &str, signal: &str) -> (Process, Client) {
    let (mut server, address) = Process::serve(&mut updater_app(&Folder::new()));
    let client = sent(address, &format!("/block/{times}"));
    server.wait_for("blocking");
    server.signal(signal);
    (server, client)
}

#[test]
fn the_watchdog_spares_a_loop_that_is_blocked_inside_a_section() {
    let (server, mut client) = blocked("2000/60000/0", "TERM");
    assert_eq!(client.response().text(), "flashed");
    drop(client);
    assert_has(&server.expect_exit(0), "closed the disk");
}

#[test]
fn the_watchdog_fires_once_the_maximum_has_passed() {
    let (server, _client) = blocked("3600000/500/0", "TERM");
    assert_has(&server.expect_exit(1), "watchdog: the deadline has passed");
}

#[test]
fn the_watchdog_gets_its_time_back_when_the_section_ends() {
    let (mut server, _client) = blocked("1500/3600000/3600000", "TERM");
    server.wait_for("flashed");
    assert_has(&server.expect_exit(1), "watchdog: the deadline has passed");
}

#[test]
fn a_second_ctrl_c_ends_a_loop_that_is_blocked_inside_a_section() {
    let (server, _client) = blocked("3600000/3600000/0", "INT");
    // Two that come closer together count as one.
    std::thread::sleep(ms(1000));
    server.signal("INT");
    assert_has(&server.expect_exit(1), "watchdog: the deadline has passed");
}
