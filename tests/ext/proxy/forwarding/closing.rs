//! Responses in progress when the server or the proxy closes.

use super::{Closing, Front, meeting};
use crate::ext::client::rig::{OK, Upstream};
use crate::support::client::{Response, get, post, read_chunk, sent};

const EVENTS: &str = "HTTP/1.1 200 OK\r\nContent-Type: Text/Event-Stream; charset=utf-8\r\n";

/// The body that a client gets of a stream that has sent `before` when the close begins. The
/// upstream then sends `after`, and `ends` the stream or leaves it open.
fn wound_up(request: &str, head: &str, [before, after]: [&'static str; 2], ends: bool) -> String {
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
        let front = Front::new(&upstream.url);
        let mut client = front.connect();
        let mut response = Response::read_head(&mut client.send(request).stream).unwrap();
        read_chunk(&mut client.stream, &mut response.body).unwrap();
        let has_closed = front.close(what);
        let_go_on();
        let response = response.read_body(&mut client.stream).unwrap();
        has_closed();
        upstream.finished();
        response.text().to_owned()
    });
    assert_eq!(of_server, of_proxy);
    of_server
}

#[test]
fn an_event_stream_ends_between_two_events() {
    assert_eq!(wound_up(&get("/"), EVENTS, ["data: 1\n\n", ""], false), "data: 1\n\n");
    let pieces = ["data: 1\n\ndata: 2\n", "data: 3\n\ndata: 4\n\n"];
    assert_eq!(wound_up(&get("/"), EVENTS, pieces, false), "data: 1\n\ndata: 2\ndata: 3\n\n");
}

#[test]
fn a_compressed_one_ends_where_it_is() {
    let head = format!("{EVENTS}Content-Encoding: gzip\r\n");
    assert_eq!(wound_up(&get("/"), &head, ["abc", ""], false), "abc");
}

#[test]
fn any_other_stream_and_the_events_that_answer_a_post_are_waited_for() {
    let pieces = ["data: 1\n\n", "data: 2\n\n"];
    assert_eq!(wound_up(&get("/"), "HTTP/1.1 200 OK\r\n", pieces, true), pieces.concat());
    assert_eq!(wound_up(&post("/", "hi"), EVENTS, pieces, true), pieces.concat());
}

#[test]
fn an_event_stream_that_begins_during_the_close_ends_too() {
    for what in [Closing::Server, Closing::Proxy] {
        let (meet_test, meet_script) = meeting();
        let upstream = Upstream::start(move |peer| {
            peer.request();
            meet_test();
            meet_test();
            (peer.send(&format!("{EVENTS}\r\ndata: 1\n\n")), peer.expect_close())
        });
        let front = Front::new(&upstream.url);
        let mut client = sent(front.address, "/");
        meet_script();
        let has_closed = front.close(what);
        meet_script();
        assert_eq!(client.response().text(), "data: 1\n\n");
        has_closed();
    }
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
