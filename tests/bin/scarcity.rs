//! The binary under real limits on memory and descriptors.

use std::io::Write;
use std::net::SocketAddr;

use crate::support::assert_has;
use crate::support::client::{Client, get, sent};
use crate::support::process::{Process, lastcall_under};

/// With its own limit raised as far as it goes, a test could still have only 1,024 descriptors.
const CLIENTS: usize = 600;

fn under_ulimit(limit: &str, settings: &[(&str, &str)]) -> (Process, SocketAddr) {
    let script = format!("ulimit {limit}; exec \"$0\"");
    Process::serve(lastcall_under(&["sh", "-c", &script]).envs(settings.iter().copied()))
}

/// With no bound, these clients would make it reserve about a gigabyte.
#[test]
#[cfg_attr(lastcall_qemu, ignore = "qemu itself does not fit under the cap")]
fn every_kind_of_greedy_client_at_once_fits_under_a_memory_cap() {
    let (mut server, address) = under_ulimit("-v 49152", &[("MAX_BUFFERED_BYTES", "8388608")]);
    let upload = |sent| {
        "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\n".to_owned()
            + &"x".repeat(sent)
    };
    let greeds = [
        upload(1),
        upload(999_999),
        upload(1_000_000).repeat(6),
        format!("GET / HTTP/1.1\r\nCookie: {}", "c".repeat(32_000)),
        get("/slow?ms=60000") + &get("/").repeat(3000),
        get("/bytes?n=10000").repeat(1000),
        get("/bytes?n=99999999999"),
        get("/events"),
    ];
    let greedy = greeds.iter().cycle().take(CLIENTS).map(|greed| {
        let mut client = Client::connect(address);
        let socket = client.stream.get_mut();
        socket.set_nonblocking(true).unwrap();
        // It may be pushed back or refused at any point, which is what the bound is for.
        let _ = socket.write_all(greed.as_bytes());
        assert_eq!(Client::connect(address).get("/livez").status, 200);
        client
    });
    let greedy: Vec<Client> = greedy.collect();
    server.wait_for("short of memory");
    drop(greedy);
    server.signal("KILL");
    let (code, log) = server.wait();
    assert!(code.is_none() && !log.contains("allocation"), "{log}");
}

#[test]
fn a_forced_exit_answers_a_queue_that_is_longer_than_the_descriptor_limit() {
    let settings = [
        ("MAX_CONNECTIONS", "20"),
        ("SHUTDOWN_TIMEOUT_MS", "300"),
        ("DEADLINE_MS", "0"),
        ("WATCHDOG", "0"),
    ];
    let (server, address) = under_ulimit("-n 64", &settings);
    let clients: Vec<_> = server
        .signal_with("TERM", || (0..CLIENTS).map(|_| sent(address, "/slow?ms=60000")).collect());
    server.expect_exit(1);
    for mut client in clients {
        assert!(matches!(client.response().status, 503 | 504));
    }
}

#[test]
fn idle_connections_give_way_to_a_probe_when_places_or_descriptors_run_out() {
    for (limit, most, cause) in
        [(1024, "8", "MAX_CONNECTIONS is reached"), (24, "99", "Too many open files")]
    {
        let (server, address) = under_ulimit(
            "-n 1024",
            &[("MAX_CONNECTIONS", most), ("IDLE_GRACE_MS", "50"), ("HEADERS_TIMEOUT_MS", "0")],
        );
        server.limit_descriptors(limit);
        let _silent: Vec<_> = (0..40).map(|_| Client::connect(address)).collect();
        assert_eq!(Client::connect(address).get("/livez").status, 200);
        server.signal("TERM");
        let log = server.expect_exit(0);
        assert_has(&log, cause);
        assert!(log.matches("cannot accept").count() < 5, "{log}");
    }
}
