//! Kept connections, and the one case in which a request is sent again.

use lastcall::client::ClientErrorKind::{Closed, Truncated};

use super::faults::expect;
use super::rig::{OK, Rig, Upstream};
use crate::support::{ms, turn_until};

/// Answers one request on its first connection, and sends `last_words` for the next one there.
fn going_stale(last_words: &'static str, later: &'static str) -> (Rig, Upstream<()>) {
    let upstream = Upstream::start(move |peer| {
        let script = if peer.number == 0 { vec![OK, last_words] } else { vec![later] };
        script.into_iter().for_each(|response| drop(peer.answer(response)));
    });
    let mut rig = Rig::new();
    rig.get(&upstream.url).unwrap();
    (rig, upstream)
}

#[test]
fn calls_share_a_connection_which_holds_no_exit_and_closes_with_the_client() {
    let upstream = Upstream::start(|peer| ([(); 3].map(|()| peer.answer(OK)), peer.expect_close()));
    let mut rig = Rig::new();
    for _ in 0..3 {
        assert_eq!(rig.get(&upstream.url).unwrap().text(), "ok");
        assert!(rig.lp.active_handles().is_empty());
    }
    drop(rig.client);
    upstream.finished();
}

#[test]
fn an_idempotent_request_on_a_stale_connection_is_sent_again() {
    for method in ["GET", "PUT", "DELETE"] {
        let (mut rig, upstream) = going_stale("", OK);
        assert_eq!(rig.send(rig.client.request(method, &upstream.url)).unwrap().text(), "ok");
    }
}

#[test]
fn nothing_else_is_sent_again() {
    for (method, last_words, later, kind) in [
        ("POST", "", OK, Closed),
        ("PATCH", "", OK, Closed),
        ("GET", "HTTP/1.1 2", OK, Truncated),
        ("GET", "", "", Closed),
    ] {
        let (mut rig, upstream) = going_stale(last_words, later);
        expect(rig.send(rig.client.request(method, &upstream.url)), kind, 502);
    }
}

#[test]
fn a_connection_that_the_server_has_closed_costs_a_post_nothing() {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let mut rig = Rig::new();
    for _ in 0..3 {
        rig.send(rig.client.post(&upstream.url)).unwrap();
        upstream.finished();
    }
}

/// Answers with `status`, and with the number of the connection in `X-Number`.
fn numbering(status: &'static str) -> Upstream<()> {
    Upstream::start(move |peer| {
        while peer.has_input() {
            let number = peer.number;
            peer.answer(&format!(
                "HTTP/1.1 {status}\r\nX-Number: {number}\r\nContent-Length: 0\r\n\r\n"
            ));
        }
    })
}

#[test]
fn a_connection_that_may_hold_an_unread_body_is_not_kept() {
    for (method, size, status, next) in [
        ("POST", 30_000, "200 OK", "0"),
        ("POST", 0, "413 Large", "0"),
        ("POST", 9, "413 Large", "1"),
        ("POST", 9, "302 Found", "1"),
        ("PUT", 40_000, "200 OK", "1"),
        ("GET", 9, "200 OK", "1"),
    ] {
        let (mut rig, upstream) = (Rig::new(), numbering(status));
        rig.send(rig.client.request(method, &upstream.url).body("x".repeat(size))).unwrap();
        let response = rig.get(&upstream.url).unwrap();
        assert_eq!(response.header("x-number"), Some(next), "{method} of {size}: {status}");
    }
}

#[test]
fn a_post_takes_an_old_connection_only_on_the_servers_word() {
    for (method, status, next) in [
        ("GET", "200 OK", "0"),
        ("POST", "200 OK", "1"),
        ("POST", "200 OK\r\nKeep-Alive: timeout=600", "0"),
    ] {
        let mut rig = Rig::with(|limits| limits.unrepeatable_idle_timeout = ms(0));
        let upstream = numbering(status);
        rig.get(&upstream.url).unwrap();
        let response = rig.send(rig.client.request(method, &upstream.url)).unwrap();
        assert_eq!(response.header("x-number"), Some(next), "{method}: {status}");
    }
}

#[test]
fn a_connection_that_is_unfit_or_has_no_room_is_closed() {
    for (response, connection, room) in [
        ("HTTP/1.1 204 \r\nConnection: x, Close\r\n\r\n", "keep-alive", 1),
        ("HTTP/1.0 204 \r\n\r\n", "keep-alive", 1),
        ("HTTP/1.1 204 \r\n\r\nHTTP/1.1 200 OK\r\n", "keep-alive", 1),
        (OK, "close", 1),
        (OK, "keep-alive", 0),
    ] {
        let upstream = Upstream::start(|peer| (peer.answer(response), peer.expect_close()));
        let mut rig = Rig::with(|limits| limits.max_idle_per_host = room);
        rig.send(rig.client.get(&upstream.url).header("Connection", connection)).unwrap();
        upstream.finished();
    }
}

#[test]
fn an_idle_connection_is_closed_when_its_time_is_up() {
    let (closed, has_closed) = std::sync::mpsc::channel();
    let upstream = Upstream::start(move |peer| {
        peer.answer(OK);
        peer.expect_close();
        closed.send(()).unwrap();
    });
    let mut rig = Rig::with(|limits| limits.idle_timeout = ms(20));
    rig.get(&upstream.url).unwrap();
    turn_until(&mut rig.lp, |_| has_closed.try_recv().is_ok());
}
