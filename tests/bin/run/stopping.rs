//! The order of a shutdown, its exit code, and the places that we run in.

use std::io::Write;
use std::process::Stdio;

use super::{APP, READY, Running, in_folder, run, run_script, run_with_128_descriptors};
use crate::lifecycle::rig::{eventually, is_gone};
use crate::support::client::{Client, sent};
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall_under, signal};
use crate::support::pty::Pty;
use crate::support::{assert_has, number};

/// `script` goes on after the application has been started in the background.
fn with_wrapper(folder: &Folder, script: &str) -> Running {
    let script = format!(r#""$APP" & {script}"#);
    Running::start(&mut run_script(folder, &script))
}

/// Begins the shutdown under a request, and asserts that the application lives to answer it.
pub fn expect_drain(mut running: Running, folder: &Folder, stop: impl FnOnce(&Running)) -> String {
    let mut client = running.held_request();
    stop(&running);
    running.log.wait_for("closed the listener");
    folder.flag("release");
    assert_eq!(client.response().status, 200);
    drop(client);
    running.log.wait_for("drained: nothing is in flight");
    running.log.wait_for("stopping the application");
    running.log.expect_exit(0)
}

#[test]
fn the_application_is_signalled_only_after_the_drain() {
    for name in ["TERM", "INT", "QUIT"] {
        let folder = Folder::new();
        let running = Running::start(run(&folder).arg(APP));
        assert_has(&expect_drain(running, &folder, |it| it.log.signal(name)), "SIGTERM)");
    }
}

#[test]
fn the_exit_code_says_how_the_application_took_our_sigterm() {
    for (its, ours) in [(0, 0), (143, 0), (5, 5)] {
        let folder = Folder::new();
        let script = format!(r#"trap "exit {its}" TERM; "$APP" & wait"#);
        let running = Running::start(&mut run_script(&folder, &script));
        running.log.signal("TERM");
        running.log.expect_exit(ours);
    }
}

#[test]
fn the_whole_group_is_waited_for_and_not_only_its_first_process() {
    let folder = Folder::new();
    let slow = "trap 'until [ -e release ]; do sleep 0.02; done; echo tidied; exit' TERM";
    let mut running =
        with_wrapper(&folder, &format!(r#"(sleep 600 & {slow}; echo armed; wait) & wait"#));
    eventually(|| running.log.text().contains("armed"));
    running.log.signal("TERM");
    let shell = number(&running.log.wait_for("stopping the application"), "pid") as u32;
    eventually(|| is_gone(shell));
    folder.flag("release");
    running.log.wait_for("tidied");
    running.log.wait_for("stopped the application");
    running.log.expect_exit(0);
}

#[test]
fn what_ignores_sigterm_is_killed_at_the_deadline() {
    let folder = Folder::new();
    let mut command = run_script(&folder, r#"(trap "" TERM; exec "$APP") & wait"#);
    let running = Running::start(command.env("LASTCALL_SHUTDOWN_TIMEOUT_MS", "3s"));
    running.log.signal("TERM");
    // Whether we had time to log it depends on the machine. That the log ends shows that it died.
    running.log.expect_exit(1);
}

#[test]
fn a_second_ctrl_c_kills_an_application_that_will_not_stop() {
    let folder = Folder::new();
    let mut running = Running::start(&mut run_script(&folder, r#"trap "" TERM; "$APP" & wait"#));
    running.log.signal("INT");
    running.log.wait_for("stopping the application");
    // One that comes too soon counts as the same Ctrl-C.
    eventually(|| {
        running.log.signal("INT");
        running.log.text().contains("a second SIGINT")
    });
    running.log.expect_exit(1);
}

#[test]
fn a_request_that_outlasts_the_drain_gets_504_and_exit_code_1() {
    let folder = Folder::new();
    let mut running =
        Running::start(run(&folder).env("LASTCALL_SHUTDOWN_TIMEOUT_MS", "3s").arg(APP));
    let mut client = running.held_request();
    running.log.signal("TERM");
    assert_eq!(client.response().status, 504);
    running.log.expect_exit(1);
}

#[test]
fn an_application_that_ends_by_itself_gives_502_and_its_exit_code() {
    let folder = Folder::new();
    let running = Running::start(&mut run_script(&folder, r#"sleep 600 & exec "$APP""#));
    assert_eq!(running.get("/exit").status, 502);
    assert_has(&running.log.expect_exit(7), "ended by itself (exit status: 7)");
}

#[test]
fn a_sigterm_that_is_not_ours_is_no_success() {
    let folder = Folder::new();
    let running = Running::start(run(&folder).arg(APP));
    signal(running.answering_pid(), "TERM");
    assert_has(&running.log.expect_exit(143), "KillMode=mixed");
}

#[test]
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
fn the_application_dies_when_we_are_killed() {
    let folder = Folder::new();
    let running = Running::start(run(&folder).arg(APP));
    running.log.signal("KILL");
    assert_eq!(running.log.wait().0, None);
}

#[test]
fn the_application_can_use_the_terminal_and_its_ctrl_c_reaches_only_us() {
    let (folder, mut terminal) = (Folder::new(), Pty::open());
    let mut command = in_folder(lastcall_under(&["setsid", "--wait", "--ctty"]), &folder);
    let script = r#"stty isig icanon tostop; echo asking >&0; echo asked; read -r name; echo "hi $name"; exec "$APP""#;
    command.args(["sh", "-c", script]);
    let mut log =
        Process::spawn_with_stdin(&mut command, Stdio::from(terminal.port.try_clone().unwrap()));
    let address = log.next_address();
    eventually(|| log.text().contains("asked"));
    terminal.device.write_all(b"there\n").unwrap();
    log.wait_for_all(&["hi there", READY]);
    let ctrl_c = |_: &Running| terminal.device.write_all(b"\x03").unwrap();
    assert_has(&expect_drain(Running { log, address }, &folder, ctrl_c), "SIGINT: shutting down");
}

/// The orphan has gone when the shell can no longer signal it, which a zombie would allow.
const WAIT_FOR_AN_ORPHAN: &str =
    r#"orphan=$(sleep 0.1 >&- & echo $!); while kill -0 "$orphan" 2>&-; do sleep 0.02; done"#;

#[test]
#[cfg(target_os = "linux")]
fn orphans_are_reaped_and_the_applications_status_is_still_ours() {
    let folder = Folder::new();
    let script = format!("{WAIT_FOR_AN_ORPHAN}; (true &); exit 9");
    Process::spawn(&mut run_script(&folder, &script)).expect_exit(9);
}

#[test]
#[ignore = "needs root, to make a pid namespace"]
fn as_pid_1_we_reap_orphans_and_drain() {
    let folder = Folder::new();
    let mut command = in_folder(lastcall_under(&["unshare", "-p", "-f", "--kill-child"]), &folder);
    command.args(["sh", "-c", &format!(r#"{WAIT_FOR_AN_ORPHAN}; "$APP" & wait"#)]);
    let running = Running::start(&mut command);
    assert_eq!(Client::connect(running.address).get("/").status, 200);
    let children = format!("/proc/{0}/task/{0}/children", running.log.id());
    let ours = std::fs::read_to_string(children).unwrap().trim().parse().unwrap();
    assert_has(&expect_drain(running, &folder, |_| signal(ours, "TERM")), "(pid 1)");
}

#[test]
fn a_queue_that_outnumbers_the_descriptors_is_answered_or_asked_to_try_again() {
    let folder = Folder::new();
    let running = Running::start(run_with_128_descriptors(&folder).arg(APP));
    let crowd = || Vec::from_iter((0..125).map(|_| sent(running.address, "/slow?ms=100")));
    for mut client in running.log.signal_with("TERM", crowd) {
        let response = client.response();
        let may_retry = response.status == 503 && response.header("retry-after").is_some();
        assert!(response.status == 200 || may_retry, "{response:?}");
    }
    running.log.expect_exit(0);
}
