//! `--restart`.

use std::fs;
use std::os::unix::fs::symlink;

use super::{APP, GATED, READY, Running, run, run_script};
use crate::support::assert_has;
use crate::support::client::{Client, post};
use crate::support::folder::Folder;

#[test]
fn new_requests_are_held_and_the_one_that_crashed_it_is_not_sent_again() {
    let folder = Folder::new();
    let mut running = Running::start(run_script(&folder, GATED).env("LASTCALL_RESTART", "1"));
    // This leaves a kept connection, on which a GET could be sent a second time.
    let first = running.answering_pid();
    folder.flag("wait");
    assert_eq!(running.get("/exit").status, 502);
    let mut client = Client::connect(running.address);
    client.send(post("/echo", "order"));
    running.log.wait_for("started the application");
    assert_eq!(running.status()["state"], "restarting");
    fs::remove_file(folder.join("wait")).unwrap();
    assert_eq!(client.response().text(), "order");
    assert_ne!(running.answering_pid(), first);
    assert_eq!(running.status()["restarts"], 1);
    drop(client);
    assert_eq!(running.stop().matches("exiting").count(), 1);
}

#[test]
fn a_hung_application_is_replaced() {
    let folder = Folder::new();
    let running = Running::start(run(&folder).args(["--restart", "--hung-timeout-ms", "2s", APP]));
    let first = running.answering_pid();
    assert_eq!(running.get("/block").status, 504);
    assert_ne!(running.answering_pid(), first);
    assert_eq!(running.stop().matches("blocking").count(), 1);
}

#[test]
fn the_pauses_grow_and_at_the_limit_its_exit_code_is_ours() {
    let folder = Folder::new();
    let mut command = run_script(&folder, GATED);
    let running =
        Running::start(command.env("LASTCALL_RESTART", "1").env("LASTCALL_MAX_RESTARTS", "3"));
    folder.flag("broken");
    assert_eq!(running.get("/exit").status, 502);
    assert_eq!(running.get("/pid").status, 503);
    let log = running.log.expect_exit(3);
    for news in
        ["again in 100 ms", "again in 200 ms", "again in 400 ms", "giving up after 3 restarts"]
    {
        assert_has(&log, news);
    }
}

#[test]
fn it_starts_the_last_good_release_and_not_one_whose_deploy_failed() {
    let folder = Folder::new();
    ["good", "bad"].into_iter().for_each(|it| fs::create_dir(folder.join(it)).unwrap());
    folder.flag("bad/broken");
    let current = folder.join("current");
    symlink("good", &current).unwrap();
    let mut command = run(&folder);
    let mut running =
        Running::start(command.args(["--restart", "--chdir", "current", "sh", "-c", GATED]));
    fs::remove_file(&current).and_then(|()| symlink("bad", &current)).unwrap();
    running.deploy().expect_exit(1);
    assert_eq!(running.get("/exit").status, 502);
    running.log.wait_for("/good\" with PORT=");
    running.log.wait_for(READY);
    running.stop();
}

#[test]
fn an_old_copy_that_crashes_is_restarted_while_a_deploy_is_stuck_and_that_goes_on() {
    let folder = Folder::new();
    ["old", "new"].into_iter().for_each(|it| fs::create_dir(folder.join(it)).unwrap());
    folder.flag("new/wait");
    let current = folder.join("current");
    symlink("old", &current).unwrap();
    let mut command = run(&folder);
    let running =
        Running::start(command.args(["--restart", "--chdir", "current", "sh", "-c", GATED]));
    fs::remove_file(&current).and_then(|()| symlink("new", &current)).unwrap();
    let mut deploy = running.deploy();
    deploy.wait_for("started the application");
    assert_eq!(running.get("/exit").status, 502);
    let (restarted, status) = (running.answering_pid(), running.status());
    assert_eq!(status["serving"]["pid"], restarted);
    assert_eq!(status["state"], "deploying");
    fs::remove_file(folder.join("new/wait")).unwrap();
    deploy.expect_exit(0);
    assert_eq!(status["starting"]["pid"], running.answering_pid());
    running.stop();
}

#[test]
fn an_old_copy_that_hangs_in_a_probation_is_stopped_too() {
    let folder = Folder::new();
    let flags = ["--restart", "--hung-timeout-ms", "3s", "--probation-ms", "10m", APP];
    let mut running = Running::start(run(&folder).args(flags));
    let mut client = crate::support::client::sent(running.address, "/block");
    running.log.wait_for("blocking");
    running.log.signal("HUP");
    assert_eq!(client.response().status, 504);
    drop(client);
    running.stop();
}
