//! A stop signal that meets a handover.

use crate::lifecycle::rig::{Service, eventually, has_ended};
use crate::support::assert_has;
use crate::support::client::{Client, get, sent};
use crate::support::folder::Folder;
use crate::support::process::{Process, signal};

/// Keeps the process that is now serving from finishing its drain.
fn half_sent(service: &Service) -> Client {
    let mut client = Client::connect(service.address);
    client.get("/pid");
    client.send("GET /pid HTTP/1.1\r\n");
    client
}

fn finish(mut client: Client) {
    assert_eq!(client.send("Host: localhost\r\n\r\n").response().status, 200);
}

#[test]
fn in_the_same_turn_as_the_successors_ready_it_ends_both() {
    for name in ["TERM", "INT", "QUIT", "HUP"] {
        let folder = Folder::new();
        let mut service = Service::start(&folder, &mut folder.app());
        let client = half_sent(&service);
        let successor = service.begin_held_restart(&folder);
        service.log.signal("STOP");
        signal(successor, "USR1");
        service.log.wait_for("warmed up");
        let mut queued = sent(service.address, "/pid");
        service.log.signal(name);
        service.log.signal("CONT");
        assert_eq!(queued.response().status, 200);
        drop(queued);
        finish(client);
        // The log ends only when both have.
        assert_has(&service.log.expect_exit(0), "closed the listener on http");
        assert!(!folder.join("pid").exists() && !folder.join("admin").exists());
    }
}

#[test]
fn after_the_confirmation_and_while_the_pid_file_names_the_old_process_it_ends_both() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    let successor = service.begin_held_restart(&folder);
    service.log.signal("STOP");
    signal(successor, "USR1");
    service.log.wait_for("warmed up");
    signal(successor, "STOP");
    service.log.signal("CONT");
    service.log.wait_for("is ready, and has the listeners");
    signal(folder.pid_in_file(), "TERM");
    service.log.wait_for(&format!("stopping pid {successor} too"));
    signal(successor, "CONT");
    service.log.expect_exit(0);
    assert!(!folder.join("pid").exists());
}

#[test]
fn just_after_the_takeover_it_ends_both() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    let successor = service.begin_held_restart(&folder);
    service.log.signal("STOP");
    signal(successor, "USR1");
    service.log.wait_for("warmed up");
    signal(successor, "STOP");
    service.log.signal("CONT");
    service.log.wait_for("is ready, and has the listeners");
    // Frozen, so that "just after" does not depend on how busy the machine is.
    service.log.signal("STOP");
    signal(successor, "CONT");
    service.log.wait_for("took over the listeners");
    assert_eq!(service.answering_pid(), successor);
    service.log.signal("TERM");
    service.log.signal("CONT");
    service.log.expect_exit(0);
}

#[test]
fn later_in_the_old_processs_drain_it_leaves_the_successor_alone() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    let (old, client) = (service.pid, half_sent(&service));
    service.restart();
    // The regular report, which first comes a second into the drain.
    service.log.wait_for("waiting for: ");
    signal(old, "TERM");
    finish(client);
    eventually(|| has_ended(old));
    assert_eq!(service.answering_pid(), service.pid);
    assert!(!service.stop().contains("came with the handover"));
}

#[test]
fn with_the_old_loop_blocked_the_watchdog_ends_both() {
    let folder = Folder::new();
    let mut command = folder.app();
    folder.configure(&mut command).env("SHUTDOWN_TIMEOUT_MS", "200");
    let mut service = Service::of(Process::spawn(&mut command));
    service.begin_held_restart(&folder);
    let mut client = Client::connect(service.address);
    client.send(get("/block"));
    service.log.wait_for("blocking");
    service.log.signal("TERM");
    assert!(!service.log.expect_exit(1).contains("took over"));
}
