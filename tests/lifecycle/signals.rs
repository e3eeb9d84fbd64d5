//! The signals besides SIGTERM and SIGINT.

use std::process::Command;
use std::thread;

use super::rig::{Service, unfinished};
use crate::support::assert_has;
use crate::support::client::{Client, sent};
use crate::support::faults::{app, binary};
use crate::support::folder::Folder;
use crate::support::process::{Process, signal};

/// An armed watchdog ends the process within a second after this.
const AT_ONCE: (&str, &str) = ("SHUTDOWN_TIMEOUT_MS", "100");

/// The same command, as a shell that ignores `name` would start it.
fn ignoring(name: &str, command: &Command) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.args(["-c", &format!(r#"trap '' {name}; exec "$0" "$@""#)]);
    shell.arg(command.get_program()).args(command.get_args());
    shell
}

/// The handler blocks for longer than an armed watchdog would let it.
#[track_caller]
fn expect_unharmed(mut client: Client) {
    assert_eq!(client.get("/block/harmless").status, 200);
    assert!(!client.get("/poller").closes(), "it is shutting down");
}

#[test]
fn a_chosen_stop_signal_does_nothing_else() {
    for name in ["WINCH", "HUP", "USR1", "USR2"] {
        let (server, _) = Process::serve(ignoring(name, &binary()).env("STOP_SIGNAL", name));
        server.signal(name);
        let log = server.expect_exit(0);
        assert_has(&log, &format!("SIG{name}: shutting down"));
        assert_eq!(log.matches(&format!("SIG{name}")).count(), 1, "{log}");
    }
}

#[test]
fn sigquit_and_sighup_shut_down_and_finish_what_is_in_flight() {
    // A shell ignores SIGQUIT for every background job, which is no wish of the operator's.
    for (name, mut command) in
        [("QUIT", binary()), ("HUP", binary()), ("QUIT", ignoring("QUIT", &binary()))]
    {
        let (mut server, address) = Process::serve(&mut command);
        let mut client = unfinished(address);
        server.signal(name);
        server.wait_for(&format!("SIG{name}: shutting down"));
        server.signal(name);
        assert_eq!(client.send("x").response().text(), "x");
        client.expect_eof();
        server.expect_exit(0);
    }
}

#[test]
fn sigquit_and_sighup_arm_the_watchdog_even_after_a_listener_has_come_and_gone() {
    for mode in [None, Some("listened-once")] {
        for name in ["QUIT", "HUP"] {
            let (mut server, address) = Process::serve(app().args(mode).envs([AT_ONCE]));
            let _client = sent(address, "/block");
            server.wait_for("blocking");
            server.signal(name);
            assert_has(&server.expect_exit(1), "watchdog:");
        }
    }
}

#[test]
fn sigusr1_logs_what_is_alive_and_in_flight_and_sigusr2_is_declined() {
    let (mut server, address) = Process::serve(app().envs([AT_ONCE]));
    let mut upload = unfinished(address);
    assert_eq!(Client::connect(address).get("/poller").status, 200);
    server.signal("USR1");
    server.wait_for(&format!("SIGUSR1: pid {} is ready", server.id()));
    assert_has(&server.wait_for("in flight: "), "POST /echo");
    assert_has(&server.wait_for("alive: "), "faulty_app.rs");
    server.signal("USR2");
    server.wait_for("SIGUSR2: not restarting: hot restart is not enabled");
    assert_eq!(upload.send("x").response().text(), "x");
    expect_unharmed(upload);
}

#[test]
fn sighup_calls_every_reload_hook_under_nohup_too_but_not_in_a_shutdown() {
    for mut command in [app(), ignoring("HUP", &app())] {
        let (mut server, address) = Process::serve(command.arg("reloads"));
        let mut client = unfinished(address);
        for _ in 0..2 {
            server.signal("HUP");
            server.wait_for("reloaded the routes");
            server.wait_for("reloaded the keys");
        }
        server.signal("TERM");
        server.wait_for("SIGTERM: shutting down");
        server.signal("HUP");
        server.wait_for("SIGHUP: not reloading");
        assert_eq!(client.send("x").response().text(), "x");
        drop(client);
        server.expect_exit(0);
    }
}

#[test]
fn an_application_keeps_the_signals_that_it_handles_and_they_arm_no_watchdog() {
    let check = |mode: &str, names: &[&str]| {
        let (server, address) = Process::serve(app().arg(mode).envs([AT_ONCE]));
        names.iter().for_each(|name| server.signal(name));
        expect_unharmed(Client::connect(address));
        server.signal("KILL");
        let log = server.wait().1;
        assert!(!log.contains("SIGUSR1: ") && !log.contains("SIGUSR2: "), "{log}");
        log
    };
    thread::scope(|scope| {
        for mode in ["listens-before", "listens-after", "has-handlers"] {
            scope.spawn(move || {
                let names = ["HUP", "QUIT", "USR1", "USR2"];
                let log = check(mode, &names);
                names.iter().for_each(|name| assert_has(&log, &format!("heard SIG{name}")));
            });
        }
        assert_has(&check("reloads", &["HUP"]), "reloaded the keys");
    });
}

#[test]
fn a_sighup_that_comes_before_the_reload_hook_is_added_is_still_a_reload() {
    let mut server = Process::spawn(app().arg("early-sighup").envs([AT_ONCE]));
    server.wait_for("reloaded the keys");
    let address = server.next_address();
    expect_unharmed(Client::connect(address));
}

#[test]
fn under_nohup_sighup_does_nothing() {
    for mode in [None, Some("listened-once")] {
        let (server, address) = Process::serve(ignoring("HUP", &app()).args(mode).envs([AT_ONCE]));
        server.signal("HUP");
        expect_unharmed(Client::connect(address));
    }
}

#[test]
fn nohup_holds_for_successors_even_after_a_release_that_reloads() {
    let folder = Folder::new();
    folder.flag("reloads");
    let mut service = Service::start(&folder, &mut ignoring("HUP", &folder.app()));
    std::fs::remove_file(folder.join("reloads")).unwrap();
    for _ in 0..2 {
        service.restart();
        signal(service.pid, "HUP");
        assert_eq!(service.answering_pid(), service.pid);
    }
    assert!(!service.stop().contains("SIGHUP"));
}
