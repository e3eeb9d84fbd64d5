//! Pools at the end of a process.

use crate::support::client::{Client, sent};
use crate::support::faults::app;
use crate::support::process::{Process, signal};
use crate::support::{assert_has, number};

#[test]
fn a_pool_closes_as_a_resource_with_each_state_dropped_on_its_thread() {
    let (mut server, address) = Process::serve(&mut app());
    assert_eq!(Client::connect(address).get("/pool/works").status, 200);
    server.signal("TERM");
    for step in ["closing pool db", "disconnected on db-1", "closed pool db", "closed cache"] {
        server.wait_for(step);
    }
    server.expect_exit(0);
}

#[test]
fn a_panic_in_a_job_is_fatal() {
    let (server, address) = Process::serve(&mut app());
    assert_eq!(Client::connect(address).get("/pool/panics").status, 500);
    let log = server.expect_exit(1);
    assert_has(&log, "fatal: panic: the disk is gone (on thread db-1)");
    assert_has(&log, "closed pool db");
}

#[test]
fn a_stuck_thread_is_named_and_cannot_hold_the_exit() {
    let settings = [("SHUTDOWN_TIMEOUT_MS", "300"), ("WATCHDOG", "0")];
    let (mut server, address) = Process::serve(app().envs(settings));
    let mut client = sent(address, "/pool/sticks");
    server.wait_for("blocking");
    server.signal("TERM");
    assert_eq!(client.response().status, 504);
    assert_has(
        &server.wait_for("gave up on the job from tests/apps/faulty_app.rs:"),
        "on thread db-1",
    );
    server.wait_for("pool db did not close");
    server.wait_for("closed cache");
    server.expect_exit(1);
}

#[cfg(target_os = "linux")]
#[test]
fn threads_start_on_demand() {
    let (server, address) = Process::serve(&mut app());
    assert_eq!(server.threads(), 1);
    for _ in 0..3 {
        assert_eq!(Client::connect(address).get("/pool/works").status, 200);
    }
    assert_eq!(server.threads(), 2);
}

#[test]
fn sigterm_stops_the_child_process_of_a_job() {
    let (mut server, address) = Process::serve(&mut app());
    let mut client = sent(address, "/pool/spawns");
    signal(number(&server.wait_for("started pid"), "pid") as u32, "TERM");
    assert_eq!(client.response().status, 200);
}
