//! Kept connections.

use std::sync::{Arc, Barrier};

use super::Front;
use crate::ext::client::rig::{OK, Upstream};
use crate::support::client::{post, sent};
use crate::support::ms;

#[test]
fn clients_share_a_connection_until_it_has_been_idle_too_long() {
    let upstream = Upstream::start(|peer| ([(); 3].map(|()| peer.answer(OK)), peer.expect_close()));
    let front = Front::with(&upstream.url, |_, limits| limits.idle_timeout = ms(1000));
    for _ in 0..3 {
        assert_eq!(front.connect().send(post("/", "hi")).response().text(), "ok");
    }
    upstream.finished();
}

#[test]
fn an_upstream_can_shorten_that_time() {
    let upstream = Upstream::start(|peer| {
        (peer.answer("HTTP/1.1 204 \r\nKeep-Alive: max=9, Timeout=1\r\n\r\n"), peer.expect_close())
    });
    let front = Front::new(&upstream.url);
    assert_eq!(front.connect().get("/").status, 204);
    upstream.finished();
}

#[test]
fn an_upstream_that_closes_after_each_response_costs_the_client_nothing() {
    for answer in ["HTTP/1.0 200 OK\r\n\r\nok", &OK.replace("OK", "OK\r\nConnection: close"), OK] {
        let answer = answer.to_owned();
        let upstream = Upstream::start(move |peer| peer.answer(&answer));
        let front = Front::new(&upstream.url);
        let mut client = front.connect();
        for _ in 0..3 {
            assert_eq!(client.send(post("/", "hi")).response().text(), "ok");
            upstream.finished();
        }
    }
}

#[test]
fn only_a_request_that_can_run_twice_and_is_still_at_hand_is_sent_again() {
    for (method, size, status) in
        [("GET", 0, 200), ("PUT", 9, 200), ("POST", 9, 502), ("PUT", 9999, 502)]
    {
        let upstream = Upstream::start(|peer| (peer.answer(OK), peer.request()));
        let front = Front::new(&upstream.url);
        let mut client = front.connect();
        client.get("/");
        let request = post("/", &"x".repeat(size)).replace("POST", method);
        assert_eq!(client.send(request).response().status, status, "{method} of {size}");
        if status == 200 {
            assert_eq!(client.send(post("/", "")).response().status, 502);
        }
    }
}

#[test]
fn more_requests_can_be_in_flight_than_a_client_allows() {
    const COUNT: usize = 260;
    let all_here = Arc::new(Barrier::new(COUNT));
    let upstream = Upstream::start(move |peer| (peer.request(), all_here.wait(), peer.send(OK)).2);
    let front = Front::new(&upstream.url);
    let clients: Vec<_> = (0..COUNT).map(|_| sent(front.address, "/")).collect();
    clients.into_iter().for_each(|mut client| assert_eq!(client.response().text(), "ok"));
}
