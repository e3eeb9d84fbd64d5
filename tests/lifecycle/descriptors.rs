//! The soft limit on descriptors follows `MAX_CONNECTIONS`, which follows the hard limit.

#![cfg(target_os = "linux")]

use crate::support::client::Client;
use crate::support::process::{Process, lastcall_under};
use crate::support::{assert_has, number};

/// The soft limit of a server for 100 connections that started with `limits`, and its log.
fn serve_with(limits: &str) -> (u64, String) {
    let mut command = lastcall_under(&["prlimit", &format!("--nofile={limits}")]);
    let (server, address) = Process::serve(command.env("MAX_CONNECTIONS", "100"));
    assert_eq!(Client::connect(address).get("/").status, 200);
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", server.id())).unwrap();
    server.signal("TERM");
    (number(&limits, "Max open files"), server.expect_exit(0))
}

#[test]
fn the_limit_is_raised_as_far_as_is_useful_and_never_lowered() {
    for (limits, expected) in [("32:1000", 264), ("32:264", 264), ("900:1000", 900)] {
        let (limit, log) = serve_with(limits);
        assert_eq!(limit, expected, "from {limits}");
        assert!(!log.contains("descriptors"), "{log}");
    }
}

#[test]
fn a_hard_limit_that_is_too_low_means_fewer_connections_and_a_warning() {
    for (hard, connections) in [(64, 16), (262, 99)] {
        let (limit, log) = serve_with(&format!("32:{hard}"));
        assert_eq!(limit, hard);
        let warning = log.lines().find(|line| line.contains("WARN")).unwrap_or(&log);
        assert_has(warning, &format!("MAX_CONNECTIONS is {connections}, not 100"));
    }
}
