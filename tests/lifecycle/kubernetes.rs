//! The defaults in Kubernetes.

use std::process::Command;

use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall};

fn in_a_pod(mut command: Command, host: &str) -> Command {
    command.env("KUBERNETES_SERVICE_HOST", "set").env("LISTEN_HOST", host);
    command
}

#[test]
fn a_pod_that_the_cluster_can_reach_gets_a_drain_delay_and_time_for_it() {
    let folder = Folder::new();
    for (setting, delay, timeout) in [
        (None, 6000, 14_000),
        (Some(("SHUTDOWN_TIMEOUT_MS", "8s")), 4000, 8000),
        (Some(("SHUTDOWN_TIMEOUT_MS", "1m")), 6000, 60_000),
        (Some(("DRAIN_DELAY_MS", "10s")), 10_000, 18_000),
        (Some(("DRAIN_DELAY_MS", "22s")), 22_000, 28_000),
    ] {
        for command in [lastcall(), folder.app()] {
            let (mut pod, address) = Process::serve(in_a_pod(command, "0.0.0.0").envs(setting));
            pod.signal("TERM");
            pod.wait_for_all(&[&format!("within {timeout} ms"), &format!("for {delay} ms")]);
            let loopback = ([127, 0, 0, 1], address.port()).into();
            assert_eq!(Client::connect(loopback).get("/readyz").status, 503);
        }
    }
}

#[test]
fn there_is_no_delay_if_that_is_chosen_or_the_address_is_loopback() {
    for (host, delay) in [("0.0.0.0", "0"), ("127.0.0.1", "")] {
        let (pod, _) = Process::serve(in_a_pod(lastcall(), host).env("DRAIN_DELAY_MS", delay));
        pod.signal("TERM");
        let log = pod.expect_exit(0);
        assert_has(&log, "within 8000 ms");
        assert!(!log.contains("still accepting"), "{log}");
        assert_eq!(log.contains("set LISTEN_HOST"), host == "127.0.0.1", "{log}");
    }
}
