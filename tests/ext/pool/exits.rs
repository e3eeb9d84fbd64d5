//! Pools at the end of a process.

use crate::support::assert_has;
use crate::support::client::{Client, sent};
use crate::support::faults::app;
use crate::support::process::Process;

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
fn threads_start_on_demand_and_block_signals() {
    let (server, address) = Process::serve(&mut app());
    let threads = || {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", server.id())).unwrap();
        let status = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("status"));
        tasks.map(|task| status(task.unwrap()).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(threads().len(), 1);
    for _ in 0..3 {
        assert_eq!(Client::connect(address).get("/pool/works").status, 200);
    }
    assert_eq!(threads().len(), 2);
    for status in threads() {
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t")).unwrap();
        let mask = u64::from_str_radix(mask, 16).unwrap();
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGALRM] {
            assert_eq!(mask >> (signal - 1) & 1 == 1, status.contains("db-1"), "{status}");
        }
    }
}
