//! A rolling restart of three processes behind HAProxy, with the recipe's configuration.

use std::net::SocketAddr;
use std::process::Command;
use std::thread;
use std::time::Instant;

use process_rig::Port;

use super::recipe::{read, scratch};
use crate::support::client::Client;
use crate::support::load::{Load, OnRefusal, Tally};
use crate::support::process::{Process, lastcall};
use crate::support::{PATIENCE, assert_has, ms, number};

const SERVERS: [(&str, &str); 3] =
    [("a", "127.0.0.1:3801"), ("b", "127.0.0.1:3802"), ("c", "127.0.0.1:3803")];

fn start_server(address: SocketAddr, drain_delay_ms: u64) -> (Process, SocketAddr) {
    let shutdown_ms = number(&read("lastcall@.service"), "SHUTDOWN_TIMEOUT_MS");
    let mut command = lastcall();
    command.env("LISTEN", address.to_string()).env("DRAIN_DELAY_MS", drain_delay_ms.to_string());
    Process::serve(command.env("SHUTDOWN_TIMEOUT_MS", shutdown_ms.to_string()))
}

/// Only the recipe's addresses are changed.
pub fn start_proxy(name: &str, servers: [SocketAddr; 3]) -> (Process, SocketAddr) {
    let port = Port::reserve().unwrap();
    let front = port.address();
    let mut config = read("haproxy.cfg");
    assert_has(&config, "retries 0");
    let backs = SERVERS.iter().zip(servers).map(|((_, shipped), ours)| (*shipped, ours));
    for (shipped, ours) in backs.chain([(":8080", front)]) {
        assert_has(&config, shipped);
        config = config.replace(shipped, &ours.to_string());
    }
    let path = scratch(name).join("haproxy.cfg");
    std::fs::write(&path, config).unwrap();
    let proxy = Process::spawn(Command::new("haproxy").args(["-db", "-f"]).arg(path));
    // It logs nothing when it listens.
    let deadline = Instant::now() + PATIENCE;
    while Client::try_connect(front).is_err() {
        assert!(Instant::now() < deadline, "HAProxy did not listen: {:?}", proxy.wait());
        thread::sleep(ms(10));
    }
    (proxy, front)
}

fn roll(name: &str, drain_delay_ms: u64) -> Tally {
    let ports = SERVERS.map(|_| Port::reserve().unwrap());
    let mut servers =
        Vec::from_iter(ports.iter().map(|it| start_server(it.address(), drain_delay_ms)));
    let (mut proxy, front) = start_proxy(name, [0, 1, 2].map(|it| servers[it].1));
    let load = Load::start(front, OnRefusal::CountAnError);
    for (name, _) in SERVERS {
        let (old, address) = servers.remove(0);
        old.signal("TERM");
        old.expect_exit(0);
        // HAProxy reports each change twice, so the name tells this one from the last.
        proxy.wait_for(&format!("lastcall/{name} is DOWN"));
        servers.push(start_server(address, drain_delay_ms));
        proxy.wait_for(&format!("lastcall/{name} is UP"));
    }
    let total = load.stop();
    println!("{name}: {} answered, {} errors", total.answered, total.errors.len());
    assert!(total.answered > 0, "there was no load");
    total
}

#[test]
#[ignore = "needs haproxy"]
fn with_the_recipes_drain_delay_no_request_fails() {
    let drain_delay_ms = number(&read("lastcall@.service"), "DRAIN_DELAY_MS");
    assert_eq!(roll("delay", drain_delay_ms).errors, [""; 0]);
}

#[test]
#[ignore = "needs haproxy"]
fn with_no_drain_delay_requests_fail_until_the_health_checks_notice() {
    let errors = roll("no-delay", 0).errors;
    assert!(errors.iter().any(|error| error.starts_with("status 503")), "{errors:?}");
}
