//! Each timeout and each limit, for the server and for a route.

use std::io::{self, Read, Write};

use lastcall::{AbortReason, CloseReason, Ending, Handler, HttpError, Plan, Router, handler};

use super::rig::{FLOOD_BYTES, Peer, Rig, limits, ms, post_head};
use crate::support::client::{Response, get, post};

/// Moves the clock by `millis`, and asserts that `peer` hears nothing before the last of them.
#[track_caller]
fn quiet_for(rig: &Rig, peer: &Peer, millis: u64) {
    rig.advance(millis - 1);
    assert!(peer.is_quiet(), "it came early");
    rig.advance(1);
}

fn upload(path: &str, length: usize, sent: usize) -> String {
    post_head(path, &format!("Content-Length: {length}")) + &"x".repeat(sent)
}

#[test]
fn a_slow_head_or_body_gets_408_however_it_trickles() {
    for (start, more, millis, cause) in [
        (String::new(), "", 10_000, "head"),
        (String::new(), "\r\n", 10_000, "head"),
        ("GET /".into(), "a", 10_000, "head"),
        // At the minimum rate, its second byte earns 2 ms.
        (upload("/echo", 9, 1), "x", 60_002, "body"),
    ] {
        let rig = Rig::new();
        let mut peer = rig.send(start);
        rig.advance(millis / 2);
        quiet_for(&rig, peer.send(more), millis / 2);
        peer.expect_last(408, cause);
        assert_eq!(rig.seen().completed, [(Some(408), Ending::Refused)]);
    }
}

#[test]
fn input_that_is_waiting_beats_its_timeout() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    let mut socket = peer.socket().try_clone().unwrap();
    // After the poll of the turn in which the headers timeout passes.
    rig.lp().set_timeout(ms(10_000), move |_| socket.write_all(get("/say/hi").as_bytes()).unwrap());
    rig.advance(10_000);
    peer.expect(200, "hi");
}

#[test]
fn the_deadline_counts_from_a_requests_turn_and_fires_its_signal() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold").repeat(2));
    for count in 1..=2 {
        quiet_for(&rig, &peer, 5000);
        peer.expect(504, "deadline");
        assert_eq!(rig.seen().aborts, [AbortReason::TimedOut].repeat(count));
    }
    rig.seen().held.clear();
    peer.send(get("/say/next")).expect(200, "next");
}

#[test]
fn an_idle_connection_is_closed_without_a_response() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    rig.advance(9000);
    peer.get("/say/hi");
    quiet_for(&rig, &peer, 75_000);
    peer.expect_eof();
}

#[test]
fn a_client_that_stops_reading_is_reset() {
    let rig = Rig::new();
    let peer = rig.send(get("/flood"));
    rig.advance(29_999);
    assert_eq!(rig.connections(), 1);
    // The kernel may still be moving bytes, which counts as progress, so the end is not exact.
    rig.advance(600_000);
    assert_eq!(rig.seen().completed, [(Some(200), Ending::Cut(CloseReason::WriteTimeout))]);
    peer.expect_reset();
}

#[test]
fn a_slow_reader_may_take_longer_than_the_write_timeout() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/flood"));
    Response::read_head(&mut peer.stream).unwrap();
    for _ in 0..3 {
        rig.advance(20_000);
        let third = FLOOD_BYTES as u64 / 3;
        assert_eq!(io::copy(&mut (&mut peer.stream).take(third), &mut io::sink()).unwrap(), third);
    }
    peer.send(get("/say/next")).expect(200, "next");
}

#[test]
fn timeouts_can_be_turned_off() {
    let rig = Rig::with_limits(|limits| {
        (limits.headers_timeout, limits.request_timeout, limits.deadline) = (None, None, None);
        (limits.write_timeout, limits.keep_alive_timeout, limits.min_body_rate) =
            (None, None, None);
    });
    let starts = ["GET".into(), upload("/echo", 2, 1), get("/hold"), get("/flood"), get("/say/hi")];
    let _peers = starts.map(|start| rig.send(start));
    rig.advance(3_600_000);
    assert_eq!((rig.connections(), rig.seen().completed.len()), (5, 1));
}

#[test]
fn a_head_over_the_limit_gets_431_or_414() {
    let rig = Rig::new();
    let long = "a".repeat(32 * 1024);
    rig.send(get(&format!("/say/{}", &long[100..]))).expect(200, "aaa");
    rig.send(get(&format!("/say/{long}"))).expect_last(414, "32768");
    rig.send(post_head("/echo", &format!("Cookie: {long}"))).expect_last(431, "32768");
}

#[test]
fn a_body_that_could_never_fit_gets_413_however_it_arrives() {
    let chunked = post_head("/echo", "Transfer-Encoding: chunked") + "5\r\n12345\r\n";
    for rig in [
        Rig::with_limits(|limits| limits.max_body_bytes = 10),
        Rig::with_limits(|limits| limits.max_buffered_bytes = 10),
    ] {
        rig.send(upload("/echo", 10, 10)).expect(200, "xxxxxxxxxx");
        rig.send(chunked.clone() + "5\r\n67890\r\n0\r\n\r\n").expect(200, "1234567890");
        for request in [
            upload("/echo", 11, 11),
            upload("/echo", 11, 0),
            chunked.clone() + "6\r\n",
            chunked.clone() + "ffffffffffffffff\r\n",
            post_head("/echo", "Content-Length: 18446744073709551617"),
        ] {
            rig.send(request).expect_last(413, "10 bytes");
        }
    }
}

#[test]
fn bodies_share_a_budget_that_counts_bytes_as_they_arrive() {
    let rig = Rig::with_limits(|limits| limits.max_buffered_bytes = 10_000);
    let [mut first, mut second] = [(); 2].map(|()| rig.send(upload("/echo", 10_000, 0)));
    first.send("x".repeat(6000));
    let refusal = rig.send(upload("/echo", 4001, 0)).expect_last(503, "buffers");
    assert_eq!(refusal.header("retry-after"), Some("1"));
    second.send("x".repeat(4000)).send("x");
    second.expect_last(503, "buffers");
    first.send("x".repeat(4000)).expect(200, &"x".repeat(10_000));
}

#[test]
fn the_budget_is_given_back_however_an_upload_ends() {
    let rig = Rig::with_limits(|limits| limits.max_buffered_bytes = 10_000);
    let endings: [fn(&Rig, Peer); 4] = [
        |_, mut peer| drop(peer.send("x").response()),
        |_, mut peer| peer.half_close(),
        |_, peer_with_unread_response| drop(peer_with_unread_response),
        |rig, _peer| rig.advance(60_000),
    ];
    for end in endings {
        end(&rig, rig.send(get("/say/hi") + &upload("/echo", 10_000, 9999)));
        rig.until(|| rig.connections() == 0);
        rig.send(upload("/echo", 10_000, 9999)).send("x").expect(200, "xxx");
    }
}

#[test]
fn connections_over_the_limit_wait_their_turn() {
    let rig = Rig::with_limits(|limits| limits.max_connections = 2);
    let [first, _second] = [(); 2].map(|()| rig.send("GET"));
    let [mut third, fourth] = [(); 2].map(|()| rig.send(get("/say/hi")));
    rig.advance(1000);
    assert!(third.is_quiet());
    drop(first);
    third.expect(200, "hi");
    assert!(fourth.is_quiet());
    assert_eq!(rig.connections(), 2);
}

#[test]
fn a_route_can_have_limits_of_its_own() {
    let slow = |plan| {
        let answer = handler(|lp, _, res| {
            lp.set_timeout(ms(9000), |_| res.text("done"));
        });
        answer.with_plan(plan)
    };
    let roomy = Plan::buffer().max_body_bytes(20).deadline(None).request_timeout(ms(90_000));
    let outer = Plan::buffer().deadline(ms(1)).request_timeout(ms(50)).max_body_bytes(2);
    let routes = Router::new().route("POST", "/roomy", slow(roomy)).route(
        "POST",
        "/tight",
        slow(Plan::buffer().deadline(ms(70))).with_plan(outer),
    );
    let rig = Rig::start("127.0.0.1:0", limits(|limits| limits.max_body_bytes = 10), routes);

    rig.send(upload("/roomy", 21, 0)).expect_last(413, "20 bytes");
    rig.send(upload("/tight", 3, 3)).expect_last(413, "2 bytes");
    let mut peer = rig.send(upload("/roomy", 20, 19));
    rig.advance(89_999);
    quiet_for(&rig, peer.send("x"), 9000);
    peer.expect(200, "done");
    quiet_for(&rig, peer.send(upload("/tight", 2, 2)), 70);
    peer.expect(504, "deadline");
    quiet_for(&rig, peer.send(upload("/tight", 2, 1)), 50);
    peer.expect_last(408, "body");
}

#[test]
fn a_plan_refuses_from_the_head_and_closes_only_if_the_body_is_still_to_come() {
    let forbid = Plan::refuse(HttpError::new(403, "no entry"));
    let routes = Router::new().route("POST", "/", handler(|_, _, res| res.end()).with_plan(forbid));
    let rig = Rig::with_routes(routes);
    let mut peer = rig.send(post("/", "whole") + &upload("/", 9, 1));
    peer.expect(403, "no entry");
    peer.expect_last(403, "no entry");
    assert!(rig.seen().ran.is_empty());
    assert_eq!(rig.seen().completed, [(Some(403), Ending::Refused); 2]);
}
