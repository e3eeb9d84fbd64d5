//! Bodies in both directions, and the ways in which they fail.

use std::io::{ErrorKind, Read, Write};
use std::thread;

use lastcall::Handler;
use lastcall::proxy::Proxy;

use super::{Front, meeting};
use crate::ext::client::rig::{OK, Upstream, refusing};
use crate::support::client::{Response, get, post, read_chunk, sent};
use crate::support::{PATIENCE, assert_has, ms};

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

/// More than the sockets on the way can hold.
const LARGE: usize = 48 << 20;

fn pattern() -> Vec<u8> {
    Vec::from_iter(0..251).repeat(LARGE / 251)
}

/// Writes until the other end has taken nothing for a while, and returns the rest.
pub fn fill<'a>(socket: &mut std::net::TcpStream, mut bytes: &'a [u8]) -> &'a [u8] {
    socket.set_write_timeout(Some(ms(200))).unwrap();
    while let Ok(count) = socket.write(bytes) {
        bytes = &bytes[count..];
        assert!(!bytes.is_empty(), "nothing held it back");
    }
    socket.set_write_timeout(Some(PATIENCE)).unwrap();
    bytes
}

pub fn assert_holds_little(front: &Front) {
    let held = front.ask(|lp, server, _| server.buffered_bytes(lp));
    assert!(held < 1 << 20, "{held} bytes");
}

#[test]
fn a_slow_upstream_holds_an_upload_back() {
    let (may_read, let_read) = meeting();
    let upstream = Upstream::start(move |peer| {
        peer.head();
        may_read();
        (peer.bytes(pattern().len()) == pattern(), peer.send(OK)).0
    });
    let (front, body) = (Front::new(&upstream.url), pattern());
    let mut client = front.connect();
    client.send(format!("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n", body.len()));
    let rest = fill(client.stream.get_mut(), &body);
    assert_holds_little(&front);
    let_read();
    assert_eq!(client.send(rest).response().text(), "ok");
    assert!(upstream.finished());
}

#[test]
fn a_slow_client_holds_a_download_back_which_keeps_its_length() {
    let (is_full, wait_until_full) = meeting();
    let upstream = Upstream::start(move |peer| {
        let body = pattern();
        peer.answer(&format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()));
        let rest = fill(peer.socket(), &body);
        is_full();
        peer.send_bytes(rest);
        peer.answer(OK);
    });
    let front = Front::new(&upstream.url);
    let mut client = sent(front.address, "/");
    wait_until_full();
    assert_holds_little(&front);
    let response = client.response();
    assert!(response.header("content-length").is_some() && response.body == pattern());
    assert_eq!(response.header("content-type"), None);
    assert_eq!(client.get("/").text(), "ok");
}

#[test]
fn a_chunked_body_is_asked_for_and_goes_on_piece_by_piece() {
    let (has_piece, wait_for_piece) = meeting();
    let upstream = Upstream::start(move |peer| {
        let head = peer.head();
        assert_eq!(peer.bytes(7), b"2\r\nhi\r\n");
        has_piece();
        assert_eq!(peer.bytes(5), b"0\r\n\r\n");
        peer.send(OK);
        peer.answer(OK);
        head
    });
    let front = Front::new(&upstream.url);
    let mut client = front.connect();
    client.send(
        "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n",
    );
    assert_eq!(client.response().status, 100);
    client.send("2;x=y\r\nhi\r\n");
    wait_for_piece();
    assert_eq!(client.send("0\r\n\r\n").response().text(), "ok");
    assert_eq!(client.get("/").text(), "ok");
    let head = upstream.finished();
    assert!(
        head.ends_with("Transfer-Encoding: chunked\r\n\r\n") && !head.contains("Expect"),
        "{head}"
    );
}

#[test]
fn an_answer_during_an_upload_reaches_the_client() {
    let upstream = Upstream::start(|peer| {
        peer.head();
        peer.bytes(100_000);
        peer.send("HTTP/1.1 413 \r\nContent-Length: 3\r\n\r\nbig");
    });
    let front = Front::new(&upstream.url);
    let mut client = front.connect();
    client.send(format!("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: {LARGE}\r\n\r\n"));
    let response = client.send(vec![0; LARGE / 2]).response();
    assert_eq!((response.status, response.text(), response.closes()), (413, "big", true));
}

#[test]
fn an_upload_that_is_cut_or_over_the_limit_never_looks_whole() {
    for rest in ["", "9\r\n123456789\r\n0\r\n\r\n"] {
        let (has_piece, wait_for_piece) = meeting();
        let upstream =
            Upstream::start(move |peer| (peer.head(), peer.bytes(7), has_piece(), peer.rest()).3);
        let front = Front::with(&upstream.url, |limits, _| limits.max_body_bytes = 5);
        let mut client = front.connect();
        client.send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n");
        wait_for_piece();
        if !rest.is_empty() {
            assert_eq!(client.send(rest).response().status, 413);
        }
        drop(client);
        assert_eq!(upstream.finished(), b"");
    }
}

#[test]
fn nor_does_a_download_that_is_cut() {
    for (version, start, error) in [
        (1, "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nhi".into(), ErrorKind::UnexpectedEof),
        (1, format!("{CHUNKED}2\r\nhi\r\n"), ErrorKind::UnexpectedEof),
        (0, format!("{CHUNKED}2\r\nhi\r\n"), ErrorKind::ConnectionReset),
    ] {
        let (may_close, let_close) = meeting();
        let upstream = Upstream::start(move |peer| (peer.answer(&start), may_close()));
        let front = Front::new(&upstream.url);
        let mut client = front.connect();
        client.send(format!("GET / HTTP/1.{version}\r\nHost: a\r\n\r\n"));
        let head = Response::read_head(&mut client.stream).unwrap();
        let_close();
        assert_eq!(head.read_body(&mut client.stream).unwrap_err().kind(), error);
    }
}

#[test]
fn a_client_that_leaves_ends_the_call() {
    for start in ["", CHUNKED] {
        let (has_request, wait_for_request) = meeting();
        let upstream =
            Upstream::start(move |peer| (peer.answer(start), has_request(), peer.expect_close()));
        let front = Front::new(&upstream.url);
        let mut client = sent(front.address, "/");
        wait_for_request();
        if !start.is_empty() {
            Response::read_head(&mut client.stream).unwrap();
        }
        drop(client);
        upstream.finished();
    }
}

#[test]
fn a_piece_is_passed_on_at_once_and_silence_is_not_the_clients_fault() {
    let (may_go_on, let_go_on) = meeting();
    let upstream = Upstream::start(move |peer| {
        peer.answer(&format!("{CHUNKED}1\r\na\r\n"));
        may_go_on();
        thread::sleep(ms(600));
        peer.send("1\r\nb\r\n0\r\n\r\n");
    });
    let front = Front::with(&upstream.url, |limits, _| limits.write_timeout = Some(ms(200)));
    let mut client = sent(front.address, "/");
    let mut response = Response::read_head(&mut client.stream).unwrap();
    read_chunk(&mut client.stream, &mut response.body).unwrap();
    let_go_on();
    assert_eq!(response.read_body(&mut client.stream).unwrap().text(), "ab");
}

#[test]
fn a_client_that_stops_reading_still_meets_the_write_timeout() {
    let upstream = Upstream::start(|peer| {
        peer.answer("HTTP/1.1 200 OK\r\n\r\n");
        peer.send_bytes(&pattern())
    });
    let front = Front::with(&upstream.url, |limits, _| limits.write_timeout = Some(ms(200)));
    let mut client = sent(front.address, "/");
    assert!(!upstream.finished());
    assert!(client.stream.read_to_end(&mut Vec::new()).is_err());
}

#[test]
fn a_silent_upstream_gives_504_at_the_deadline_or_the_silence_timeout() {
    let upstream = Upstream::start(|peer| peer.expect_close());
    for front in [
        Front::with(&upstream.url, |limits, _| limits.deadline = Some(ms(100))),
        Front::with(&upstream.url, |_, limits| limits.silence_timeout = ms(100)),
    ] {
        assert_eq!(front.connect().get("/").status, 504);
        upstream.finished();
    }
}

#[test]
fn a_dead_or_garbled_upstream_gives_a_502_that_says_so() {
    let expect = |url: &str, cause| {
        let response = Front::new(url).connect().send(get("/")).response();
        assert_eq!(response.status, 502);
        assert_has(response.text(), cause);
    };
    let (address, _held) = refusing();
    expect(&format!("http://{address}"), "cannot connect");
    for (answer, cause) in [
        ("", "without answering"),
        ("HTTP/1.1 200", "cut short"),
        ("SSH-2.0\r\n\r\n", "not valid"),
        ("HTTP/1.1 101 \r\nUpgrade: chat\r\n\r\n", "not valid"),
        ("HTTP/1.1 200 \r\nTransfer-Encoding: gzip, chunked\r\n\r\n", "transfer coding"),
    ] {
        expect(&Upstream::start(move |peer| peer.answer(answer)).url, cause);
    }
}

/// So does a bulkhead with a request that has to wait, and `lastcall run` with an early one.
#[test]
fn an_upload_keeps_its_body_when_a_middleware_passes_it_on_later() {
    let body = "x".repeat(5000);
    let chunked = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
    for (request, framing, sent) in [
        (post("/", &body), "Content-Length: 5000", body.as_str()),
        (format!("{chunked}2\r\nhi\r\n0\r\n\r\n"), "chunked", "2\r\nhi\r\n0\r\n\r\n"),
    ] {
        let size = sent.len();
        let upstream = Upstream::start(move |peer| {
            let head = peer.head();
            assert_has(&head, framing);
            (peer.bytes(size), peer.send(OK)).0
        });
        let delayed = |proxy: Proxy| {
            proxy.wrap(|lp, req, res, next| {
                let (req, next) = (req.to_owned(), next.clone());
                lp.set_immediate(move |lp| res.answer_with(|res| next.call(lp, &req, res)));
                Ok(())
            })
        };
        let front = Front::start(&upstream.url, |_, _| {}, |listener| listener, delayed);
        assert_eq!(front.connect().send(request).response().text(), "ok");
        assert_eq!(upstream.finished(), sent.as_bytes());
    }
}
