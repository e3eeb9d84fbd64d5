//! The primitives of a shutdown.

use std::io::{ErrorKind, Write};

use lastcall::{AbortReason, CloseReason, Ending, Server};

use super::rig::{FLOOD_BYTES, Peer, Rig, post_head};
use crate::support::client::get;

fn idle(rig: &Rig) -> Peer {
    let mut peer = rig.connect();
    peer.get("/say/hi");
    peer
}

/// A connection still in the accept queue, with a request that the server has not seen.
fn queued(rig: &Rig) -> Peer {
    let peer = rig.try_connect_unnoticed(rig.addresses[0]).unwrap();
    peer.socket().write_all(get("/say/queued").as_bytes()).unwrap();
    peer
}

fn is_refusing(rig: &Rig) -> bool {
    let attempt = rig.try_connect_unnoticed(rig.addresses[0]);
    attempt.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

#[test]
fn without_keep_alive_the_whole_requests_are_answered_and_no_more() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold") + &get("/hold"));
    rig.tell(Server::disable_keep_alive);
    peer.send(get("/say/third") + "GET /say/half");
    rig.take_held().text("first");
    peer.expect(200, "first");
    peer.send(" HTTP/1.1\r\nHost: a\r\n\r\n");
    rig.take_held().text("second");
    peer.expect(200, "second");
    peer.expect_last(200, "third");
    rig.send(get("/say/new")).expect_last(200, "new");
    assert_eq!(rig.seen().ran, ["/hold", "/hold", "/say/third", "/say/new"]);
}

#[test]
fn the_cut_off_reads_once_more() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold"));
    rig.tell(Server::disable_keep_alive);
    let (res, mut socket) = (rig.take_held(), peer.socket().try_clone().unwrap());
    rig.lp().set_immediate(move |_| {
        socket.write_all(get("/say/unannounced").as_bytes()).unwrap();
        res.text("first");
    });
    peer.expect(200, "first");
    peer.expect_last(200, "unannounced");
}

#[test]
fn close_finishes_everything_in_flight() {
    let rig = Rig::new();
    let running = rig.send(get("/hold"));
    let mut heading = rig.send("GET /say/head HTTP/1.1\r\n");
    let mut uploading = rig.send(post_head("/echo", "Content-Length: 4") + "bo");
    let mut downloading = rig.send(get("/flood"));
    rig.close();
    rig.advance(4000);
    assert!(is_refusing(&rig));

    heading.send("Host: a\r\n\r\n");
    heading.expect_last(200, "head");
    uploading.send("dy");
    uploading.expect_last(200, "body");
    assert_eq!(downloading.response().body.len(), FLOOD_BYTES);
    drop(downloading);
    assert_eq!(rig.seen().drained, None);
    rig.take_held().text("slow");
    running.expect_last(200, "slow");
    assert_eq!(rig.finish(), 0);
}

#[test]
fn close_serves_the_accept_queue_even_past_the_connection_limit() {
    let rig = Rig::with_limits(|limits| limits.max_connections = 1);
    let peers = [(); 100].map(|()| queued(&rig));
    rig.close();
    rig.advance(20);
    peers.into_iter().for_each(|peer| drop(peer.expect_last(200, "queued")));
    assert_eq!(rig.finish(), 0);
}

#[test]
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
#[cfg_attr(
    lastcall_qemu,
    ignore = "qemu lacks SO_BINDTOIFINDEX; sockets::old_kernel tests the filter"
)]
fn close_refuses_new_connections_at_once() {
    let rig = Rig::new();
    rig.close();
    assert!(is_refusing(&rig));
    assert_eq!(rig.seen().drained, None, "the listener is still open for handshakes");
}

#[test]
fn close_gives_an_idle_connection_what_is_left_of_its_grace() {
    let rig = Rig::new();
    let old = idle(&rig);
    rig.advance(1000);
    let (recent, silent, mut just_in_time) = (idle(&rig), rig.connect(), idle(&rig));
    rig.advance(100);
    rig.close();
    old.expect_eof();
    rig.advance(149);
    assert!(recent.is_quiet() && silent.is_quiet());
    just_in_time.send(get("/say/phew"));
    just_in_time.expect_last(200, "phew");
    rig.advance(1);
    recent.expect_eof();
    silent.expect_eof();
    assert_eq!(rig.finish(), 0);
}

#[test]
fn timeouts_run_on_in_a_drain_and_cut_nothing_short() {
    let rig = Rig::new();
    let (running, heading) = (rig.send(get("/hold")), rig.send("GET"));
    rig.close();
    rig.advance(10_000);
    running.expect_last(504, "deadline");
    heading.expect_last(408, "in time");
    rig.advance(60_000);
    assert_eq!((rig.connections(), rig.seen().drained.take()), (0, None), "a handler is at work");
    drop(rig.take_held());
    assert_eq!(rig.finish(), 0);
}

#[test]
fn lingering_does_not_hold_back_the_callback() {
    let rig = Rig::new();
    let _never_closes = rig.send("nonsense\r\n\r\n");
    rig.close();
    rig.advance(20);
    assert!(rig.seen().drained.is_some_and(|drained| drained.is_clean()));
    assert_eq!(rig.connections(), 1);
    assert_eq!(rig.finish(), 0);
}

#[test]
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
fn a_response_that_only_the_kernel_holds_is_still_in_flight() {
    const MORE_THAN_THE_CLIENT_BUFFERS: usize = 400_000;
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold"));
    rig.take_held().bytes(vec![0; MORE_THAN_THE_CLIENT_BUFFERS]);
    rig.advance(1000);
    rig.tell(Server::close_idle_connections);
    rig.close();
    rig.advance(10_000);
    assert_eq!((rig.connections(), rig.seen().drained.take()), (1, None));
    assert_eq!(peer.response().body.len(), MORE_THAN_THE_CLIENT_BUFFERS);
    drop(peer);
    assert_eq!(rig.finish(), 0);
}

#[test]
fn closing_a_server_that_has_ended_still_calls_back() {
    let rig = Rig::new();
    for _ in 0..2 {
        rig.seen().drained = None;
        rig.close();
        assert_eq!(rig.finish(), 0);
    }
}

#[test]
fn close_idle_connections_closes_only_those() {
    let rig = Rig::new();
    let (resting, mut speaking, mut new) = (idle(&rig), idle(&rig), rig.connect());
    let (mut running, mut heading) = (rig.send(get("/hold")), rig.send("GET /say/head"));
    let (server, mut socket) = (rig.server, speaking.socket().try_clone().unwrap());
    rig.lp().set_immediate(move |lp| {
        socket.write_all(get("/say/unannounced").as_bytes()).unwrap();
        server.close_idle_connections(lp);
    });
    resting.expect_eof();
    speaking.expect(200, "unannounced");
    new.send(get("/say/new")).expect(200, "new");
    heading.send(" HTTP/1.1\r\nHost: a\r\n\r\n").expect(200, "head");
    rig.take_held().text("slow");
    running.expect(200, "slow");
}

#[test]
fn close_all_connections_gives_every_request_its_last_answer() {
    let rig = Rig::with_limits(|limits| limits.max_connections = 5);
    let (resting, new, heading) = (idle(&rig), rig.connect(), rig.send("GET"));
    let uploading = rig.send(post_head("/echo", "Content-Length: 4") + "bo");
    let mut running = rig.send(get("/hold") + &get("/say/behind"));
    let unaccepted = queued(&rig);
    rig.server.close_all_connections(&mut rig.lp());
    rig.close();
    assert!(is_refusing(&rig));

    running.expect(504, "shut down");
    for waiting in [running, unaccepted] {
        assert_eq!(waiting.expect_last(503, "shutting down").header("retry-after"), Some("1"));
    }
    heading.expect_last(408, "shut down");
    uploading.expect_last(408, "shut down");
    resting.expect_eof();
    new.expect_eof();
    assert_eq!(rig.seen().aborts, [AbortReason::Shutdown]);
    assert_eq!(rig.seen().ran, ["/say/hi", "/hold"]);
    drop(rig.take_held());
    assert_eq!(rig.finish(), 5);
}

#[test]
fn close_all_connections_resets_a_response_that_has_not_left_in_100_ms() {
    let rig = Rig::new();
    let peer = rig.send(get("/flood"));
    rig.close();
    rig.tell(Server::close_all_connections);
    rig.advance(99);
    assert_eq!(rig.connections(), 1);
    rig.advance(1);
    peer.expect_reset();
    assert_eq!(rig.seen().completed, [(Some(200), Ending::Cut(CloseReason::Forced))]);
    assert_eq!(rig.finish(), 1);
}
