//! Hot restarts that fail, hang, are interrupted or are declined.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::lifecycle::rig::{Service, is_gone};
use crate::support::assert_has;
use crate::support::client::{Client, get};
use crate::support::folder::{Folder, get_over_unix};
use crate::support::process::{Process, lastcall, lastcall_under, signal};

/// Returns why the restart failed.
fn expect_still_serving(service: &mut Service, folder: &Folder) -> String {
    let line = service.log.wait_for("the restart failed, so this process keeps serving");
    assert_eq!(service.answering_pid(), service.pid);
    assert_eq!(get_over_unix(&folder.join("admin"), "/pid").text(), service.pid.to_string());
    assert_eq!(folder.pid_in_file(), service.pid);
    line
}

#[test]
fn a_successor_that_fails_is_reaped_and_a_later_one_succeeds() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    folder.flag("fail");
    let failed = service.begin_restart();
    assert_has(&expect_still_serving(&mut service, &folder), "exited with code 1");
    assert!(is_gone(failed));

    fs::remove_file(folder.join("fail")).unwrap();
    service.restart();
    assert_has(&service.stop(), "no database");
}

#[test]
fn a_successor_that_hangs_is_killed_and_reaped() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, folder.app().env("RESTART_TIMEOUT_MS", "200"));
    folder.flag("hold");
    let hung = service.begin_restart();
    service.log.wait_for("not ready within RESTART_TIMEOUT_MS");
    assert_has(&expect_still_serving(&mut service, &folder), "ended by signal 9");
    assert!(is_gone(hung));
    service.stop();
}

#[test]
fn a_successor_that_is_told_to_stop_leaves_the_listeners_alone() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    signal(service.begin_held_restart(&folder), "TERM");
    assert_has(&expect_still_serving(&mut service, &folder), "exited with code 0");
    service.stop();
}

#[test]
fn a_missing_executable_is_named() {
    let folder = Folder::new();
    symlink(folder.app().get_program(), folder.join("server")).unwrap();
    let mut command = Command::new(folder.join("server"));
    command.env_clear().env("PORT", "0").env("FLAGS", &folder.0);
    let mut service = Service::start(&folder, &mut command);
    fs::remove_file(folder.join("server")).unwrap();
    signal(service.pid, "USR2");
    assert_has(&expect_still_serving(&mut service, &folder), "server: No such file");
    service.stop();
}

#[test]
fn sigterm_in_mid_restart_ends_both_processes() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    let successor = service.begin_held_restart(&folder);
    assert_has(&service.stop(), "closed the listener on http");
    assert!(is_gone(successor));
    assert!(!folder.join("admin").exists() && !folder.join("pid").exists());
}

#[test]
fn a_successor_takes_over_from_a_process_that_dies_in_mid_restart() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    let successor = service.begin_held_restart(&folder);
    service.log.signal("STOP");
    let mut queued = Client::connect(service.address);
    queued.send(get("/pid"));
    service.log.signal("KILL");
    service.log.wait_for(&format!("took over the listeners (pid {successor})"));
    assert_eq!(queued.response().text(), successor.to_string());
    assert_eq!(folder.pid_in_file(), successor);
    drop(queued);
    signal(successor, "TERM");
    service.log.wait();
    assert!(!folder.join("admin").exists());
}

#[test]
#[ignore = "needs unshare, and leave to make a PID namespace"]
fn pid_1_declines() {
    let wrapper = ["unshare", "--map-root-user", "--pid", "--kill-child"];
    let (mut server, address) = Process::serve(&mut lastcall_under(&wrapper));
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", server.id()));
    let pid = children.unwrap().trim().parse().unwrap();
    signal(pid, "USR2");
    server.wait_for("not restarting: this process is PID 1");
    assert_eq!(Client::connect(address).get("/").status, 200);
    signal(pid, "TERM");
    server.expect_exit(0);
}

#[test]
fn a_pid_file_that_cannot_be_written_fails_the_start() {
    let folder = Folder::new();
    for path in [folder.join("missing/pid"), folder.0.clone()] {
        let log = Process::spawn(lastcall().env("PID_FILE", &path)).expect_exit(1);
        assert_has(&log, &format!("cannot write PID_FILE {}", path.display()));
    }
}

#[test]
fn a_pid_file_is_removed_only_by_its_owner() {
    let folder = Folder::new();
    let first = Service::start(&folder, &mut lastcall());
    let mut same_port = lastcall();
    same_port.env("PORT", first.address.port().to_string());
    Process::spawn(folder.configure(&mut same_port)).expect_exit(1);
    assert_eq!(folder.pid_in_file(), first.pid);

    let second = Service::start(&folder, &mut lastcall());
    first.stop();
    assert_eq!(folder.pid_in_file(), second.pid);
    second.stop();
    assert!(!folder.join("pid").exists());
}
