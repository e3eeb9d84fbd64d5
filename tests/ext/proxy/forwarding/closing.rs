//! Responses in progress when the server or the proxy closes.

use std::time::Duration;

use super::{Closing, Front, meeting};
use crate::ext::client::rig::{OK, Upstream};
use crate::support::HOUR;
use crate::support::client::{Client, Response, get, post, read_chunk, sent};

const EVENTS: &str = "HTTP/1.1 200 OK\r\nContent-Type: Text/Event-Stream; charset=utf-8\r\n";

/// The body that a client gets of a stream that has sent `before` when the close begins, and whether
/// it looks complete. The upstream then sends `after`. It `ends` the stream there, or leaves it open.
fn wound_up(
    request: &str,
    head: &str,
    [before, after]: [&'static str; 2],
    grace: Duration,
    ends: bool,
) -> (String, bool) {
    let [of_server, of_proxy] = [Closing::Server, Closing::Proxy].map(|what| {
        let ((may_go_on, let_go_on), start) = (meeting(), format!("{head}\r\n{before}"));
        let upstream = Upstream::start(move |peer| {
            peer.answer(&start);
            may_go_on();
            peer.send(after);
            if !ends {
                peer.expect_close();
            }
        });
        let front = Front::with(&upstream.url, |_, it| it.event_stream_grace = grace);
        let mut client = front.connect();
        let mut body = Response::read_head(&mut client.send(request).stream).unwrap().body;
        read_chunk(&mut client.stream, &mut body).unwrap();
        let has_closed = front.close(what);
        let_go_on();
        let is_complete = read_rest(&mut client, &mut body);
        drop(client);
        has_closed();
        upstream.finished();
        (String::from_utf8(body).unwrap(), is_complete)
    });
    assert_eq!(of_server, of_proxy);
    of_server
}

/// Says whether the last chunk came.
fn read_rest(client: &mut Client, body: &mut Vec<u8>) -> bool {
    loop {
        let before = body.len();
        match read_chunk(&mut client.stream, body) {
            Ok(_) if body.len() > before => {}
            outcome => return outcome.is_ok(),
        }
    }
}

#[test]
fn an_event_stream_that_ends_within_its_grace_is_whole() {
    let pieces = ["data: 1\n\n", "data: 2\n\ndata: 3\n\n"];
    assert_eq!(wound_up(&get("/"), EVENTS, pieces, HOUR, true), (pieces.concat(), true));
}

#[test]
fn any_other_is_interrupted_between_two_events_and_that_shows_but_is_no_cut() {
    let interrupted = |pieces| wound_up(&get("/"), EVENTS, pieces, Duration::ZERO, false);
    assert_eq!(interrupted(["data: 1\n\n", ""]), ("data: 1\n\n".into(), false));
    let pieces = ["data: 1\n\ndata: 2\n", "data: 3\n\ndata: 4\n\n"];
    assert_eq!(interrupted(pieces), ("data: 1\n\ndata: 2\ndata: 3\n\n".into(), false));
}

#[test]
fn a_compressed_one_is_interrupted_where_it_is() {
    let head = format!("{EVENTS}Content-Encoding: gzip\r\n");
    let outcome = wound_up(&get("/"), &head, ["abc", ""], Duration::ZERO, false);
    assert_eq!(outcome, ("abc".into(), false));
}

#[test]
fn any_other_stream_and_the_events_that_answer_a_post_are_waited_for() {
    let pieces = ["data: 1\n\n", "data: 2\n\n"];
    for (request, head) in [(get("/"), "HTTP/1.1 200 OK\r\n"), (post("/", "hi"), EVENTS)] {
        assert_eq!(wound_up(&request, head, pieces, Duration::ZERO, true), (pieces.concat(), true));
    }
}

#[test]
fn an_event_stream_that_begins_during_the_close_is_interrupted_too() {
    for what in [Closing::Server, Closing::Proxy] {
        let (meet_test, meet_script) = meeting();
        let upstream = Upstream::start(move |peer| {
            peer.request();
            meet_test();
            meet_test();
            (peer.send(&format!("{EVENTS}\r\ndata: 1\n\n")), peer.expect_close())
        });
        let front = Front::with(&upstream.url, |_, it| it.event_stream_grace = Duration::ZERO);
        let mut client = sent(front.address, "/");
        meet_script();
        let has_closed = front.close(what);
        meet_script();
        let mut body = Response::read_head(&mut client.stream).unwrap().body;
        assert!(!read_rest(&mut client, &mut body));
        assert_eq!(body, b"data: 1\n\n");
        drop(client);
        has_closed();
    }
}

#[test]
fn giving_up_answers_504_and_a_body_with_no_length_does_not_look_complete() {
    let (meet_test, meet_script) = meeting();
    let upstream = Upstream::start(move |peer| {
        if peer.request().contains("/rows") {
            peer.send("HTTP/1.0 200 OK\r\n\r\nrow\n");
        }
        (meet_test(), peer.expect_close())
    });
    let front = Front::new(&upstream.url);
    let [mut waiting, mut reading] =
        ["/", "/rows"].map(|it| (sent(front.address, it), meet_script()).0);
    let mut body = Response::read_head(&mut reading.stream).unwrap().body;
    front.ask(|_, _, proxy| proxy.close_all_connections());
    assert_eq!(waiting.response().status, 504);
    assert!(!read_rest(&mut reading, &mut body));
}

#[test]
fn a_body_that_fails_while_the_server_closes_counts_as_cut() {
    let (may_end, let_end) = meeting();
    let upstream = Upstream::start(move |peer| {
        (peer.answer("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"), may_end())
    });
    let front = Front::new(&upstream.url);
    let mut client = sent(front.address, "/");
    Response::read_head(&mut client.stream).unwrap();
    let (sender, closed) = std::sync::mpsc::channel();
    front.ask(|lp, server, _| server.close(lp, move |_, it| sender.send(it.cut_short()).unwrap()));
    let_end();
    assert_eq!(closed.recv_timeout(crate::support::PATIENCE), Ok(1));
}

#[test]
fn close_waits_for_a_request_and_then_closes_the_kept_connections() {
    let (meet_test, meet_script) = meeting();
    let upstream = Upstream::start(move |peer| {
        (peer.request(), meet_test(), meet_test(), peer.send(OK), peer.expect_close())
    });
    let front = Front::new(&upstream.url);
    let mut client = sent(front.address, "/");
    meet_script();
    let (sender, closed) = std::sync::mpsc::channel();
    front.ask(move |lp, _, proxy| proxy.close(lp, move |_| sender.send(()).unwrap()));
    assert!(closed.try_recv().is_err());
    meet_script();
    assert_eq!(client.response().text(), "ok");
    closed.recv_timeout(crate::support::PATIENCE).unwrap();
    upstream.finished();
    front.close(Closing::Proxy)();
}

/// Its clients are by now using as many descriptors for the next upstream.
#[test]
fn a_closing_proxy_keeps_no_connection_while_it_waits_for_another() {
    let (meet_test, meet_script) = meeting();
    let upstream = Upstream::start(move |peer| {
        let is_slow = peer.request().contains("/slow");
        if is_slow {
            meet_test();
            meet_test();
        }
        (peer.send(OK), peer.expect_close(), is_slow).2
    });
    let front = Front::new(&upstream.url);
    let mut slow = sent(front.address, "/slow");
    meet_script();
    assert_eq!(front.connect().get("/").text(), "ok");
    let has_closed = front.close(Closing::Proxy);
    assert!(!upstream.finished());
    meet_script();
    assert_eq!(slow.response().text(), "ok");
    has_closed();
}
