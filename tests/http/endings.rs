//! The last moments of a connection: how long it stays, and what its handler is told.

use lastcall::{AbortReason, Handler, Plan, Router, Server, handler};

use super::rig::{Peer, Rig, ms, post_head};
use crate::support::client::get;

const LAST_GET: &str = "GET /say/bye HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";

/// A client that has had its last response, and has yet to close.
fn lingering(rig: &Rig) -> Peer {
    rig.tell(Server::disable_keep_alive);
    let mut peer = rig.send(LAST_GET);
    assert!(peer.response().closes());
    rig.advance(0);
    peer
}

/// Elsewhere a short read does not show that nothing is left unread, so every close lingers.
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
#[test]
fn a_close_that_the_client_asked_for_lingers_only_in_a_shutdown() {
    let rig = Rig::new();
    let mut peer = rig.send(LAST_GET);
    assert!(peer.response().closes());
    assert_eq!(rig.connections(), 0);
    let _peer = lingering(&rig);
    assert_eq!(rig.connections(), 1);
}

#[test]
fn lingering_outlasts_input_and_ends_at_eof() {
    let rig = Rig::new();
    let mut peer = lingering(&rig);
    peer.send("more");
    rig.advance(500);
    assert_eq!(rig.connections(), 1);
    peer.half_close();
    rig.until(|| rig.connections() == 0);
}

#[test]
fn a_forced_close_does_not_wait_for_connections_that_have_no_work() {
    let rig = Rig::new();
    let _peers = (rig.connect(), lingering(&rig));
    rig.close();
    rig.tell(Server::close_all_connections);
    rig.until(|| rig.connections() == 0);
    assert_eq!(rig.finish(), 0);
}

/// Only Linux says how much the kernel has yet to deliver.
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
#[test]
fn a_last_answer_that_is_stuck_gets_500_ms() {
    /// More than a client's kernel takes unread, and less than the server's kernel holds for it.
    const UNDELIVERED_BYTES: usize = 400_000;
    let routes = Router::new().get("/large", |_, _, res| res.bytes(vec![0; UNDELIVERED_BYTES]));
    let rig = Rig::with_routes(routes);
    let _peer = rig.send(get("/large") + &get("/hold"));
    let _responder = rig.take_held();
    rig.tell(Server::close_all_connections);
    rig.advance(499);
    assert_eq!(rig.connections(), 1);
    rig.advance(1);
    assert_eq!(rig.connections(), 0);
}

#[test]
fn a_handler_that_outlives_its_request_holds_the_close_and_counts_if_that_is_forced() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold"));
    let _responder = rig.take_held();
    rig.advance(5000);
    assert_eq!(peer.response().status, 504);
    rig.close();
    rig.advance(5000);
    assert!(rig.seen().drained.is_none());
    rig.tell(Server::close_all_connections);
    assert_eq!(rig.seen().drained.map(|it| it.cut_short()), Some(1));
}

#[test]
fn a_streams_signal_says_why_it_was_cut() {
    for (is_forced, reason) in [(false, AbortReason::TimedOut), (true, AbortReason::Shutdown)] {
        let rig = Rig::new();
        let _peer = rig.send(get("/hold"));
        let _writer = rig.take_held().stream();
        if is_forced {
            rig.tell(Server::close_all_connections);
        }
        rig.advance(30_000);
        assert_eq!(rig.seen().aborts, [reason]);
    }
}

#[test]
fn eof_in_the_middle_of_a_streamed_upload_gets_400_at_once() {
    let reader = handler(|_, _, res| res.request_body().on_end(|_, _| drop(res)));
    let rig = Rig::with_routes(Router::new().route("POST", "/", reader.with_plan(Plan::stream())));
    let mut peer = rig.send(post_head("/", "Content-Length: 10") + "half");
    peer.half_close();
    assert_eq!(peer.response().status, 400);
}

#[test]
fn a_responder_that_was_dropped_before_the_clients_eof_still_gives_500() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold"));
    drop(rig.take_held());
    peer.socket().shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(peer.response().status, 500);
}

#[test]
fn requests_behind_a_stream_that_ends_at_the_last_moment_get_their_503() {
    let rig = Rig::with_routes(Router::new().get("/stream", |lp, _, res| {
        let body = res.stream();
        lp.set_timeout(ms(100), move |_| body.end());
    }));
    let mut peer = rig.send(get("/stream") + &get("/say/hi"));
    rig.close();
    rig.tell(Server::close_all_connections);
    rig.advance(100);
    peer.expect(200, "");
    peer.expect_last(503, "shutting down");
    assert_eq!(rig.finish(), 1);
}

#[test]
fn a_handler_that_loses_its_client_during_the_last_answers_counts_as_cut_short() {
    let silent = handler(|lp, _, res| {
        let body = res.stream();
        lp.set_timeout(ms(1000), move |_| body.end());
    });
    let plan = Plan::buffer().write_timeout(ms(50));
    let rig = Rig::with_routes(Router::new().route("GET", "/", silent.with_plan(plan)));
    let _peer = rig.send(get("/"));
    rig.close();
    rig.tell(Server::close_all_connections);
    assert_eq!(rig.finish(), 1);
}

#[test]
fn a_handler_that_outlived_its_request_counts_even_if_it_lets_go_during_the_last_answers() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold"));
    let responder = rig.take_held();
    rig.advance(5000);
    assert_eq!(peer.response().status, 504);
    // A stream keeps the last answers going, and ends in time.
    let _subscriber = rig.send(get("/hold"));
    let writer = rig.take_held().stream();
    rig.close();
    rig.tell(Server::close_all_connections);
    drop(responder);
    rig.advance(0);
    writer.end();
    assert_eq!(rig.finish(), 1);
}
