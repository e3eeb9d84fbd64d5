//! Early clients, readiness, and the commands that never get there.

use std::fs;

use super::{APP, GATED, READY, Running, run, run_script, run_with_128_descriptors};
use crate::lifecycle::rig::eventually;
use crate::support::assert_has;
use crate::support::client::{Client, get, post, sent};
use crate::support::folder::Folder;
use crate::support::process::Process;

/// Too large to be kept with its head, so it is streamed.
fn upload() -> String {
    "upload".repeat(1000)
}

/// A GET and two POSTs that we hold, as SIGUSR1's report shows.
fn early_clients(running: &mut Running) -> [Client; 3] {
    let clients =
        [get("/early"), post("/echo", "order"), post("/echo", &upload())].map(|request| {
            let mut client = Client::connect(running.address);
            client.send(request);
            client
        });
    eventually(|| {
        running.log.signal("USR1");
        running.log.wait_for("SIGUSR1: pid");
        let log = running.log.text();
        let is_whole = |report: &str| report.matches("alive: a request that waits").count() == 3;
        log.split("SIGUSR1: pid").any(is_whole)
    });
    clients
}

fn expect_answers(clients: [Client; 3]) {
    assert_eq!(
        clients.map(|mut it| it.response().text().to_owned()),
        ["the app's /early", "order", &upload()]
    );
}

#[test]
fn early_clients_are_held_until_the_application_accepts() {
    for flag in ["wait", "stuck"] {
        let folder = Folder::new();
        folder.flag(flag);
        let mut running = Running::early(&mut run_script(&folder, GATED));
        let clients = early_clients(&mut running);
        assert!(!running.log.text().contains(READY));
        fs::remove_file(folder.join(flag)).unwrap();
        expect_answers(clients);
        running.stop();
    }
}

#[test]
fn with_a_ready_path_they_are_held_until_that_answers() {
    let folder = Folder::new();
    folder.flag("sick");
    let mut running = Running::early(run(&folder).args(["--ready-path", "/health", APP]));
    let clients = early_clients(&mut running);
    running.log.wait_for("still waiting for the application");
    assert!(!running.log.text().contains(READY));
    fs::remove_file(folder.join("sick")).unwrap();
    expect_answers(clients);
    running.stop();
}

#[test]
fn sigterm_during_start_up_still_answers_the_held_clients() {
    let folder = Folder::new();
    folder.flag("wait");
    let mut running = Running::early(&mut run_script(&folder, GATED));
    let clients = early_clients(&mut running);
    running.log.signal("TERM");
    running.log.wait_for("draining");
    fs::remove_file(folder.join("wait")).unwrap();
    expect_answers(clients);
    running.log.expect_exit(0);
}

#[test]
fn sigterm_tells_held_clients_to_retry_if_the_application_takes_too_long() {
    let folder = Folder::new();
    let mut running =
        Running::early(run_script(&folder, "sleep 600").env("LASTCALL_SHUTDOWN_TIMEOUT_MS", "8s"));
    let clients = early_clients(&mut running);
    running.log.signal("TERM");
    for response in clients.map(|mut it| it.response()) {
        assert_eq!((response.status, response.header("retry-after")), (503, Some("1")));
    }
    running.log.expect_exit(0);
}

#[test]
fn sigterm_with_no_client_does_not_wait_for_the_start() {
    let folder = Folder::new();
    Running::early(&mut run_script(&folder, "sleep 600 & sleep 600")).stop();
}

#[test]
fn a_start_that_fails_refuses_the_held_clients_and_exits_with_its_code() {
    let folder = Folder::new();
    ["wait", "broken"].into_iter().for_each(|flag| folder.flag(flag));
    let mut running = Running::early(&mut run_script(&folder, GATED));
    let clients = early_clients(&mut running);
    fs::remove_file(folder.join("wait")).unwrap();
    assert_eq!(clients.map(|mut it| it.response().status), [503; 3]);
    assert_has(&running.log.expect_exit(3), "ended before it was ready (exit status: 3)");
}

#[test]
fn a_command_that_never_becomes_ready_is_stopped_and_the_cause_named() {
    for (script, flag, cause) in [
        (r#""$APP" 0"#, "none", "does it ignore PORT?"),
        (r#""$APP""#, "stuck", "accepts no connection"),
        (r#""$APP""#, "sick", "GET /health (--ready-path) answers 500"),
        (r#""$APP""#, "moved", "answers 301, and only 2xx counts"),
        ("sleep 600 &", "none", "a server that stays in the foreground"),
    ] {
        let folder = Folder::new();
        folder.flag(flag);
        let mut command = run_script(&folder, script);
        command.env("LASTCALL_READY_PATH", "/health").env("LASTCALL_RESTART_TIMEOUT_MS", "3s");
        assert_has(&Process::spawn(&mut command).expect_exit(1), cause);
    }
}

#[test]
fn a_command_that_cannot_start_gets_advice() {
    let folder = Folder::new();
    folder.flag("app.js");
    for (program, advice) in [
        ("no-such-program", "not in PATH"),
        ("node app.js", "no quotes"),
        ("MODE=test", "set variables before"),
        ("./missing", "check its path"),
        ("./app.js", "make it executable"),
    ] {
        let log = Process::spawn(run(&folder).arg(program)).expect_exit(1);
        assert_has(&log, &format!("cannot start {program}: "));
        assert_has(&log, advice);
    }
}

#[test]
fn a_crowd_that_could_take_every_descriptor_waits_its_turn() {
    let folder = Folder::new();
    folder.flag("wait");
    let running = Running::early(run_with_128_descriptors(&folder).args(["sh", "-c", GATED]));
    assert_has(&running.log.text(), "MAX_CONNECTIONS is 32, not 16384");
    let crowd = Vec::from_iter((0..125).map(|_| sent(running.address, "/early")));
    fs::remove_file(folder.join("wait")).unwrap();
    for mut client in crowd {
        assert_eq!(client.response().status, 200);
    }
    running.stop();
}
