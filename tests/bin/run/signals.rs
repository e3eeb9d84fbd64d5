//! Choosing the signal that stops us, and the one that the application gets.

use super::stopping::expect_drain;
use super::{APP, Running, in_folder, run};
use crate::support::assert_has;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall_under, signal};

#[test]
fn a_stop_signal_drains_and_does_nothing_else() {
    for (typed, name) in [("winch", "WINCH"), ("1", "HUP"), ("SIGUSR1", "USR1"), ("Usr2", "USR2")] {
        let folder = Folder::new();
        let running = Running::start(run(&folder).args(["--stop-signal", typed, APP]));
        let log = expect_drain(running, &folder, |it| it.log.signal(name));
        assert_has(&log, &format!("SIG{name}: shutting down"));
        assert_eq!(log.matches(&format!("SIG{name}")).count(), 1, "{log}");
    }
}

#[test]
fn sigterm_still_stops_us_and_to_die_of_the_applications_signal_is_clean() {
    let folder = Folder::new();
    let running = Running::start(run(&folder).args(["--stop-signal=28", "--app-signal=INT", APP]));
    assert_has(&running.stop(), "(SIGINT)");
}

#[test]
fn the_exit_code_says_how_the_application_took_its_signal() {
    for (its, ours) in [(0, 0), (129, 0), (143, 143)] {
        let folder = Folder::new();
        let script = format!(r#"trap "exit {its}" HUP; "$APP" & wait"#);
        let running = Running::start(run(&folder).args(["--app-signal=HUP", "sh", "-c", &script]));
        running.log.signal("TERM");
        running.log.expect_exit(ours);
    }
}

/// A shell cannot trap a signal that was ignored when it started.
#[test]
fn the_application_hears_a_signal_that_we_inherited_as_ignored_and_blocked() {
    for name in ["INT", "HUP", "USR1", "USR2", "WINCH"] {
        let folder = Folder::new();
        let deaf = ["env", &format!("--ignore-signal={name}"), &format!("--block-signal={name}")];
        let script = format!(r#"trap 'echo heard it; kill $!' {name}; "$APP" & wait; wait"#);
        let mut command = in_folder(lastcall_under(&deaf), &folder);
        let running = Running::start(command.args(["--app-signal", name, "sh", "-c", &script]));
        assert_has(&running.stop(), "heard it");
    }
}

#[test]
fn a_signal_that_cannot_ask_for_a_stop_is_bad_usage() {
    let folder = Folder::new();
    for flag in ["--stop-signal=KILL", "--stop-signal=CHLD", "--app-signal=0", "--app-signal=SIG"] {
        let process = Process::spawn(run(&folder).args([flag, APP]));
        assert_has(&process.expect_exit(2), "it takes one of the signals TERM, INT");
    }
}

#[test]
#[ignore = "needs root, to make a pid namespace"]
fn as_pid_1_we_stop_at_the_images_signal() {
    let folder = Folder::new();
    let mut command = in_folder(lastcall_under(&["unshare", "-p", "-f", "--kill-child"]), &folder);
    let running = Running::start(command.args(["--stop-signal=WINCH", "--app-signal=INT", APP]));
    let children = format!("/proc/{0}/task/{0}/children", running.log.id());
    let ours = std::fs::read_to_string(children).unwrap().trim().parse().unwrap();
    let log = expect_drain(running, &folder, |_| signal(ours, "WINCH"));
    ["(pid 1)", "SIGWINCH: shutting down", "(SIGINT)"].iter().for_each(|it| assert_has(&log, it));
}
