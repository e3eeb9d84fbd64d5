//! How long a process has once it is replaced, and how many such there may be.

use std::process::Command;

use crate::lifecycle::rig::{Service, has_ended, unfinished};
use crate::support::client::{Client, sent};
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, signal};
use crate::support::{assert_has, number};

/// The usual deadline is over well before a drain's first regular report, which takes a second.
fn hasty(folder: &Folder, mut command: Command) -> Service {
    folder.configure(&mut command).env("SHUTDOWN_TIMEOUT_MS", "200");
    Service::of(Process::spawn(&mut command))
}

/// Restarts with a request in flight, and waits until that has outlived the usual deadline.
fn replace_with_work_left(service: &mut Service) -> Client {
    let client = unfinished(service.address);
    service.restart();
    service.log.wait_for("waiting for: POST /echo");
    service.log.wait_for("waiting for: POST /echo");
    client
}

#[test]
fn its_requests_may_outlast_the_usual_deadline() {
    let folder = Folder::new();
    let mut service = hasty(&folder, lastcall());
    let mut client = replace_with_work_left(&mut service);
    assert_eq!(client.send("x").response().text(), "x");
    drop(client);
    service.log.wait_for("exit code 0");
    assert_has(&service.stop(), "handover: shutting down, within 3600000 ms");
}

#[test]
fn at_its_own_bound_the_exit_is_forced() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, lastcall().env("REPLACED_TIMEOUT_MS", "300"));
    let mut client = unfinished(service.address);
    service.restart();
    assert_eq!(client.response().status, 408);
    signal(service.pid, "TERM");
    assert_has(&service.log.expect_exit(1), "forced exit");
}

#[test]
fn a_stop_signal_to_it_or_the_end_of_the_service_brings_back_the_usual_deadline() {
    for (is_for_old, name) in [(true, "TERM"), (true, "INT"), (false, "TERM"), (false, "KILL")] {
        let folder = Folder::new();
        let mut service = hasty(&folder, lastcall());
        let old = service.pid;
        let mut client = replace_with_work_left(&mut service);
        signal(if is_for_old { old } else { service.pid }, name);
        assert_eq!(client.response().status, 408, "{name}");
        if is_for_old {
            assert_eq!(service.get("/").status, 200);
            signal(service.pid, "TERM");
        }
        assert_has(&service.log.expect_exit(1), "answering 408 to POST /echo");
    }
}

#[test]
fn a_stop_reaches_every_generation_and_the_serving_process_waits_for_them() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut lastcall());
    let (first, mut client) = (service.pid, unfinished(service.address));
    service.restart();
    service.restart();
    signal(service.pid, "TERM");
    service.log.wait_for(&format!("waiting for: the replaced process {first}"));
    assert!(!has_ended(service.pid));
    assert_eq!(client.send("x").response().text(), "x");
    drop(client);
    assert_eq!(service.log.expect_exit(0).matches("exit code 0").count(), 3);
}

#[test]
fn a_stop_ends_one_whose_loop_is_blocked() {
    let folder = Folder::new();
    let mut service = hasty(&folder, folder.app());
    let mut client = Client::connect(service.address);
    client.get("/pid");
    client.send("GET /block HTTP/1.1\r\n");
    service.restart();
    client.send("Host: localhost\r\n\r\n");
    service.log.wait_for("blocking");
    signal(service.pid, "TERM");
    let log = service.log.expect_exit(1);
    assert_has(&log, "the handler of GET /block blocks the loop");
    assert_has(&log, "forced exit: the replaced process");
}

#[test]
fn a_hung_resource_and_a_forgotten_timer_get_only_the_usual_time() {
    let folder = Folder::new();
    folder.flag("untidy");
    let mut service = hasty(&folder, folder.app());
    service.begin_restart();
    let line = service.log.wait_for("the pool did not close within");
    assert!(number(&line, "within ") < 60_000, "{line}");
    service.log.wait_for("still holds the loop");
}

#[test]
fn a_restart_that_fails_leaves_them_alone() {
    let folder = Folder::new();
    let mut service = hasty(&folder, folder.app());
    let mut client = Client::connect(service.address);
    client.get("/pid");
    client.send("GET /pid HTTP/1.1\r\n");
    service.restart();
    folder.flag("fail");
    service.begin_restart();
    service.log.wait_for("the restart failed");
    service.log.wait_for("waiting for: ");
    service.log.wait_for("waiting for: ");
    assert_eq!(client.send("Host: localhost\r\n\r\n").response().status, 200);
}

#[test]
fn with_eight_of_them_a_restart_hurries_the_oldest_and_waits_for_room() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut lastcall());
    let oldest = service.pid;
    let mut clients = [(); 8].map(|()| {
        let client = unfinished(service.address);
        service.restart();
        client
    });
    signal(service.pid, "USR2");
    let warning = format!("pid {oldest} has SHUTDOWN_TIMEOUT_MS to finish");
    service.log.wait_for_all(&[&warning, "ms are left"]);
    assert_eq!(sent(service.address, "/").response().status, 200);
    assert_eq!(service.log.text().matches("restarting; waiting for pid").count(), 8);
    assert_eq!(service.log.text().matches("ms are left").count(), 1);

    assert_eq!(clients[0].send("x").response().text(), "x");
    clients[0].stream.get_ref().shutdown(std::net::Shutdown::Both).unwrap();
    service.log.wait_for("took over the listeners");
    service.pid = folder.pid_in_file();
    for mut client in clients.into_iter().skip(1) {
        assert_eq!(client.send("x").response().text(), "x");
    }
    service.stop();
}
