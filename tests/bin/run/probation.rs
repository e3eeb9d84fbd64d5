//! The time after a switch, in which the old copy stands by.

use super::{APP, READY, Running, run, run_script};
use crate::lifecycle::rig::{eventually, is_gone};
use crate::support::client::{Client, post, sent};
use crate::support::folder::Folder;
use crate::support::process::{Process, signal};
use crate::support::{assert_has, number};

const ROLLED_BACK: &str = "the deploy failed, and the old copy goes on serving";
const CHECKED: [&str; 4] = ["--ready-path", "/health", "--probation-ms", "10m"];

/// With the pids of the old copy and the new.
fn on_probation(running: &Running) -> (Process, u32, u32) {
    let (old, mut deploy) = (running.answering_pid(), running.deploy());
    let new = number(&deploy.wait_for(READY), "pid") as u32;
    (deploy, old, new)
}

#[test]
fn requests_go_back_to_the_old_copy_if_the_new_one_ends() {
    let folder = Folder::new();
    let running = Running::start(run(&folder).args(CHECKED).arg(APP));
    let (deploy, old, new) = on_probation(&running);
    assert_eq!(running.answering_pid(), new);
    assert_eq!(running.status()["standby"]["pid"], old);
    assert_eq!(running.get("/exit").status, 502);
    assert_eq!(running.answering_pid(), old);
    assert_has(&deploy.expect_exit(1), ROLLED_BACK);
    assert_eq!(running.status()["rollbacks"], 1);
    running.stop();
}

#[test]
fn a_request_that_finds_the_new_copy_deaf_is_given_whole_to_the_old_one() {
    let folder = Folder::new();
    // The shell outlives the server, so no exit gives it away.
    let script = r#""$APP" & sleep 600"#;
    let mut command = run_script(&folder, script);
    let running = Running::start(command.env("LASTCALL_PROBATION_MS", "10m"));
    let (deploy, ..) = on_probation(&running);
    let server = running.answering_pid();
    signal(server, "KILL");
    eventually(|| crate::lifecycle::rig::has_ended(server));
    let upload = "upload".repeat(50_000);
    assert!(
        Client::connect(running.address).send(post("/echo", &upload)).response().text() == upload
    );
    assert_has(&deploy.expect_exit(1), "its port refuses connections");
    running.stop();
}

#[test]
fn a_new_copy_that_fails_its_check_still_finishes_its_requests() {
    let folder = Folder::new();
    let mut running = Running::start(run(&folder).args(CHECKED).arg(APP));
    let (deploy, old, new) = on_probation(&running);
    let mut client = running.held_request();
    folder.flag(&format!("sick-{new}"));
    assert_has(&deploy.expect_exit(1), "GET /health (--ready-path) answers 500");
    assert_eq!(running.answering_pid(), old);
    folder.flag("release");
    assert_eq!(client.response().text(), new.to_string());
    drop(client);
    running.stop();
}

#[test]
fn the_old_copy_stands_in_while_the_new_one_is_busy_and_the_deploy_waits() {
    let folder = Folder::new();
    let mut running = Running::start(run(&folder).args(CHECKED).arg(APP));
    let (mut deploy, old, new) = on_probation(&running);
    let mut client = sent(running.address, "/block");
    running.log.wait_for("stands in");
    assert_eq!(running.answering_pid(), old);
    folder.flag("release");
    assert_eq!(client.response().text(), new.to_string());
    deploy.wait_for(&format!("(pid {new}) gets the requests again"));
    assert_eq!(running.answering_pid(), new);
    drop(client);
    running.stop();
}

#[test]
fn a_new_copy_that_hangs_is_stopped_and_its_requests_get_504() {
    let folder = Folder::new();
    let mut command = run(&folder);
    let running = Running::start(command.args(CHECKED).args(["--hung-timeout-ms", "3s", APP]));
    let (deploy, old, new) = on_probation(&running);
    assert_eq!(running.get("/block").status, 504);
    assert_has(&deploy.expect_exit(1), "it hangs");
    assert_eq!(running.answering_pid(), old);
    eventually(|| is_gone(new));
    running.stop();
}

#[test]
fn the_end_of_the_old_copy_does_not_end_us() {
    let folder = Folder::new();
    let mut running = Running::start(run(&folder).args(CHECKED).arg(APP));
    let (deploy, old, new) = on_probation(&running);
    signal(old, "KILL");
    running.log.wait_for(&format!("stopped the application (pid {old})"));
    assert_eq!(running.answering_pid(), new);
    assert_eq!(running.get("/exit").status, 502);
    assert_has(&deploy.expect_exit(1), "the old copy has gone too");
    running.log.expect_exit(7);
}
