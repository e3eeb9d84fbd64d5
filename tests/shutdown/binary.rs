//! The binary as a child process, with real signals.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::process::Command;

use crate::support::assert_has;
use crate::support::client::{Client, get, post, sent};
use crate::support::process::{Process, lastcall, lastcall_under};

/// With timeouts that a busy machine cannot reach.
fn serve(command: &mut Command) -> (Process, SocketAddr) {
    let patient = ["SHUTDOWN_TIMEOUT_MS", "IDLE_GRACE_MS", "HEADERS_TIMEOUT_MS", "DEADLINE_MS"];
    Process::serve(command.envs(patient.map(|name| (name, "600000"))))
}

/// A request that stays in flight until the test sends its four bytes of body.
fn unfinished_echo(address: SocketAddr) -> Client {
    let mut client = Client::connect(address);
    let head = "Host: localhost\r\nExpect: 100-continue\r\nContent-Length: 4";
    assert_eq!(
        client.send(format!("POST /echo HTTP/1.1\r\n{head}\r\n\r\n")).response().status,
        100
    );
    client
}

fn expect_last_response(mut client: Client, status: u16) -> String {
    let response = client.response();
    assert_eq!((response.status, response.closes()), (status, true), "{response:?}");
    client.expect_eof();
    response.text().into()
}

#[test]
fn sigterm_lets_a_slow_request_finish_and_refuses_new_connections() {
    let (mut server, address) = serve(&mut lastcall());
    let slow = server.signal_with("TERM", || sent(address, "/slow?ms=500"));
    server.wait_for("SIGTERM: shutting down");
    server.wait_for("closed the listener");
    let refused = Client::try_connect(address).err().map(|error| error.kind());
    assert_eq!(refused, Some(ErrorKind::ConnectionRefused));
    assert_eq!(expect_last_response(slow, 200), "slow result\n");
    let log = server.expect_exit(0);
    assert_has(&log, "letting the loop run empty");
    assert!(log.ends_with("exit code 0"), "{log}");
}

#[test]
fn connections_in_the_accept_queue_are_served() {
    let (server, address) = serve(lastcall().env("MAX_CONNECTIONS", "1"));
    let mut only = unfinished_echo(address);
    let queued: Vec<Client> = (0..100).map(|_| sent(address, "/")).collect();
    server.signal("TERM");
    for client in queued {
        assert_eq!(expect_last_response(client, 200), "ok\n");
    }
    only.send("body");
    assert_eq!(expect_last_response(only, 200), "body");
    server.expect_exit(0);
}

#[test]
fn a_repeated_sigterm_changes_nothing() {
    let (mut server, address) = serve(&mut lastcall());
    let mut client = unfinished_echo(address);
    server.signal("TERM");
    // The second report comes a second after the first: long enough to count, for a SIGINT.
    server.wait_for("waiting for");
    server.wait_for("waiting for");
    server.signal("TERM");
    client.send("body");
    assert_eq!(expect_last_response(client, 200), "body");
    assert_eq!(server.expect_exit(0).matches("shutting down").count(), 1);
}

#[test]
fn a_second_sigint_forces_the_exit() {
    let (mut server, address) = serve(&mut lastcall());
    let client = unfinished_echo(address);
    server.signal("INT");
    server.wait_for("waiting for");
    server.wait_for("waiting for");
    server.signal("INT");
    expect_last_response(client, 408);
    assert_has(&server.expect_exit(1), "a second SIGINT");
}

#[test]
fn at_the_deadline_a_running_request_gets_504_and_is_named() {
    let (server, address) = serve(lastcall().args(["--shutdown-timeout-ms", "200"]));
    let mut client = Client::connect(address);
    // One write, so the first response shows that the second request has been read.
    client.send(get("/") + &get("/slow?ms=600000")).response();
    server.signal("TERM");
    expect_last_response(client, 504);
    let log = server.expect_exit(1);
    assert!(log.lines().any(|line| line.contains("504") && line.contains("GET /slow")), "{log}");
}

#[test]
fn during_the_drain_delay_only_readiness_fails() {
    let (mut server, address) = serve(lastcall().env("DRAIN_DELAY_MS", "500000"));
    assert_eq!(Client::connect(address).get("/readyz").text(), "ready");
    server.signal("TERM");
    server.wait_for("still accepting");
    assert_eq!(expect_last_response(sent(address, "/readyz"), 503), "draining");
    assert_eq!(expect_last_response(sent(address, "/livez"), 200), "alive");
}

#[test]
fn the_demo_routes_answer() {
    let (_server, address) = serve(&mut lastcall());
    let mut client = Client::connect(address);
    assert_eq!(client.send(post("/echo", "héllo")).response().text(), "héllo");
    assert_eq!(client.get("/bytes?n=300000").body.len(), 300_000);
    for (target, status) in [("/bytes", 400), ("/slow?ms=x", 400), ("/echo", 405), ("/no", 404)] {
        assert_eq!(Client::connect(address).get(target).status, status, "{target}");
    }
}

#[test]
fn running_out_of_descriptors_loses_no_request_before_or_during_a_shutdown() {
    let limited = ["sh", "-c", "ulimit -n 24 && exec \"$0\""];
    let (mut server, address) = serve(&mut lastcall_under(&limited));
    let crowd = || (0..60).map(|_| sent(address, "/")).collect::<Vec<_>>();
    let answer_in_turn = |crowd: Vec<Client>| {
        crowd.into_iter().for_each(|mut client| assert_eq!(client.response().status, 200));
    };
    let before = crowd();
    server.wait_for("cannot accept");
    answer_in_turn(before);
    answer_in_turn(server.signal_with("TERM", crowd));
    server.expect_exit(0);
}

#[test]
fn lingering_sockets_give_their_descriptors_to_the_accept_queue_in_a_shutdown() {
    let mut limited = lastcall_under(&["sh", "-c", "ulimit -n 16 && exec \"$0\""]);
    // At a second of lingering for each handful, this crowd would need twice the time. The idle
    // grace stays short: a handful answered just before the signal keeps its descriptors that long.
    let (server, address) = Process::serve(limited.env("SHUTDOWN_TIMEOUT_MS", "15000"));
    let mut crowd =
        server.signal_with("TERM", || Vec::from_iter((0..210).map(|_| sent(address, "/"))));
    crowd.iter_mut().for_each(|client| assert_eq!(client.response().status, 200));
    server.expect_exit(0);
}

/// These need `/proc`, or the `env` of GNU coreutils.
#[cfg(target_os = "linux")]
mod linux {
    use super::*;

    #[test]
    fn the_server_has_one_thread() {
        let (server, address) = serve(&mut lastcall());
        assert_eq!(Client::connect(address).get("/slow?ms=1").status, 200);
        assert_eq!(server.threads(), 1);
    }

    #[test]
    fn sigterm_works_when_inherited_as_blocked_or_ignored() {
        for inherited in ["--block-signal=TERM", "--ignore-signal=TERM"] {
            let (server, _) = serve(&mut lastcall_under(&["env", inherited]));
            server.signal("TERM");
            server.expect_exit(0);
        }
    }

    /// The blocked signal stays pending, and arrives the moment that start-up unblocks it.
    #[test]
    fn a_signal_during_start_up_ends_it_with_no_drain_delay() {
        let pending = ["env", "--block-signal=TERM", "sh", "-c", "kill -s TERM $$; exec \"$0\""];
        let mut command = lastcall_under(&pending);
        command.env("DRAIN_DELAY_MS", "500000").env("SHUTDOWN_TIMEOUT_MS", "600000");
        let log = Process::spawn(&mut command).expect_exit(0);
        assert_has(&log, "SIGTERM: shutting down");
        assert!(!log.contains("listening on"), "{log}");
    }
}

/// Only Linux can make a listener refuse newcomers while it keeps its queue.
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
#[test]
fn in_a_storm_every_request_is_answered_or_its_connection_refused() {
    const SHUTDOWNS: usize = 10;
    const CLIENTS: usize = 4;
    const MOST_REQUESTS_EACH: usize = 20_000;

    for _ in 0..SHUTDOWNS {
        let (server, address) = serve(&mut lastcall());
        let (answered, answers) = std::sync::mpsc::channel();
        let storm = move || {
            for _ in 0..MOST_REQUESTS_EACH {
                match Client::try_connect(address) {
                    Ok(mut client) => assert_eq!(client.get("/").status, 200),
                    Err(error) => return assert_eq!(error.kind(), ErrorKind::ConnectionRefused),
                }
                answered.send(()).unwrap();
            }
            panic!("never refused");
        };
        let clients = [(); CLIENTS].map(|()| std::thread::spawn(storm.clone()));
        (0..50).for_each(|_| answers.recv_timeout(crate::support::PATIENCE).unwrap());
        server.signal("TERM");
        clients.into_iter().for_each(|client| client.join().expect("no request lost"));
        server.expect_exit(0);
    }
}
