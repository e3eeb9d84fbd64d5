//! Failing fast.

use std::net::SocketAddr;

use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::faults::{app, binary};
use crate::support::process::{Process, lastcall};

/// A request that is in flight until it gets its one byte of body.
fn unfinished(address: SocketAddr) -> Client {
    let mut client = Client::connect(address);
    let head =
        "POST /echo HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n";
    assert_eq!(client.send(head).response().status, 100);
    client
}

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
