//! Failing fast.

use super::rig::unfinished;
use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::faults::{app, binary};
use crate::support::process::{Process, lastcall};

#[test]
fn the_faults_are_there_only_when_asked_for() {
    let (_server, address) = Process::serve(&mut lastcall());
    for target in ["/panic", "/block?ms=1"] {
        assert_eq!(Client::connect(address).get(target).status, 404);
    }
    let (_server, address) = Process::serve(binary().args(["--faults", " On "]));
    for (target, status) in [("/block?ms=1", 200), ("/block", 400), ("/block?ms=-1", 400)] {
        assert_eq!(Client::connect(address).get(target).status, status, "{target}");
    }
}

#[test]
fn a_panic_gets_500_and_the_other_requests_finish_with_no_drain_delay() {
    let (mut server, address) = Process::serve(binary().env("DRAIN_DELAY_MS", "500000"));
    let mut other = unfinished(address);
    let response = Client::connect(address).get("/panic");
    assert_eq!((response.status, response.closes()), (500, true));
    server.wait_for("fatal error: shutting down");
    assert_eq!(other.send("x").response().text(), "x");
    other.expect_eof();
    assert_has(&server.expect_exit(1), "fatal: panic: /panic was requested");
}

#[test]
fn the_fatal_timeout_bounds_the_drain_even_of_a_shutdown_under_way() {
    for is_under_way in [false, true] {
        let settings =
            [("FATAL_TIMEOUT_MS", "200"), ("DRAIN_DELAY_MS", "500000"), ("WATCHDOG", "0")];
        let (mut server, address) = Process::serve(binary().envs(settings));
        let mut other = unfinished(address);
        if is_under_way {
            server.signal("TERM");
            server.wait_for("still accepting");
        }
        assert_eq!(Client::connect(address).get("/panic").status, 500);
        assert_eq!(other.response().status, 408);
        assert_has(&server.expect_exit(1), "forced exit");
    }
}

#[test]
fn a_fatal_error_answers_its_request_closes_resources_and_leaves_a_poller_behind() {
    for (place, status) in [
        ("head", 500),
        ("drops", 500),
        ("errs", 500),
        ("keeps", 500),
        ("timer", 500),
        ("answers", 202),
    ] {
        let (server, address) = Process::serve(&mut app());
        assert_eq!(Client::connect(address).get("/poller").status, 200);
        let response = Client::connect(address).get(&format!("/fatal/{place}"));
        assert_eq!(response.status, status, "{place}");
        assert!(!response.text().contains("disk"), "{response:?}");
        let log = server.expect_exit(1);
        assert_has(&log, "the disk is gone");
        assert_has(&log, "closed cache");
        assert!(!log.contains("forced exit"), "{log}");
    }
}

#[test]
fn a_panic_during_start_up_closes_what_was_opened_and_never_says_that_it_is_listening() {
    let log = Process::spawn(app().arg("panicking-start")).expect_exit(1);
    assert_has(&log, "fatal: panic: the schema is too new");
    assert_has(&log, "closed cache");
    assert!(!log.contains("listening on") && !log.contains("forced exit"), "{log}");
}
