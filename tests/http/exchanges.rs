//! HTTP/1.1 on the wire: reuse, pipelining, request bodies, and the ways a connection ends.

use std::io::{ErrorKind, Write};

use lastcall::{AbortReason, CloseReason, Ending, Limits, Listener, Router};

use super::rig::{Rig, post_head};
use crate::support::client::{Response, get, post};

#[test]
fn a_connection_is_reused_until_the_client_says_close() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    for word in ["one", "two"] {
        let response = peer.send(get(&format!("/say/{word}"))).expect(200, word);
        assert!(response.header("date").unwrap().ends_with(" GMT"));
    }
    peer.send("GET /say/three HTTP/1.1\r\nHost: a\r\nConnection: Close\r\n\r\n");
    peer.expect_last(200, "three");
    rig.until(|| rig.connections() == 0);
}

#[test]
fn pipelined_requests_run_one_at_a_time_and_are_answered_in_order() {
    let rig = Rig::new();
    let many: String = (0..2000).map(|number| post("/echo", &number.to_string())).collect();
    let mut peer = rig.send(get("/say/first") + &get("/hold") + &many);
    peer.expect(200, "first");
    assert!(peer.is_quiet());
    assert_eq!(rig.seen().ran, ["/say/first", "/hold"]);
    rig.take_held().text("second");
    peer.expect(200, "second");
    for number in 0..2000 {
        assert_eq!(peer.response().text(), number.to_string());
    }
}

#[test]
fn nothing_runs_behind_the_last_request() {
    let bye = Router::new().get("/bye", |_, _, res| res.header("connection", "Close").text("bye"));
    let rig = Rig::with_routes(bye);
    for (last, status, text) in [
        ("GET /say/bye HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n".into(), 200, "bye"),
        ("GET /say/bye HTTP/1.0\r\n\r\n".into(), 200, "bye"),
        (get("/bye"), 200, "bye"),
        ("GET /say/bye HTTP/1.1\r\n\r\n".into(), 400, "Host"),
        ("GET /say/bye HTTP/2.0\r\n\r\n".into(), 505, "HTTP/1.1"),
        (post_head("/echo", "Transfer-Encoding: chunked") + "z\r\n", 400, "chunk"),
    ] {
        let mut peer = rig.send(get("/say/before") + &last + &get("/say/behind"));
        peer.expect(200, "before");
        peer.expect_last(status, text);
    }
    assert!(!rig.seen().ran.contains(&"/say/behind".into()));
}

#[test]
fn requests_sent_bytewise_are_served() {
    let chunked =
        post_head("/echo", "Transfer-Encoding: chunked") + "2\r\nch\r\n3\r\nunk\r\n0\r\n\r\n";
    let mut peer = Rig::new().connect();
    for byte in (post("/echo", "sized") + "\r\n" + &chunked + &get("/say/end")).bytes() {
        peer.send([byte]);
    }
    assert_eq!([(); 3].map(|()| peer.response().text().to_owned()), ["sized", "chunk", "end"]);
}

#[test]
fn large_bodies_come_back_intact() {
    let body: String = (0..300_000).map(|number| format!("{number},")).collect();
    let (first, second) = body.split_at(700_001);
    let chunks = [first, second, ""].map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len()));
    let chunked = post_head("/echo", "Transfer-Encoding: chunked") + &chunks.concat();
    let mut peer = Rig::new().connect();
    for request in [post("/echo", &body), chunked] {
        assert!(peer.send(request + &get("/say/next")).response().text() == body);
        peer.expect(200, "next");
    }
}

#[test]
fn expect_gets_continue_or_a_final_status_from_the_head_alone() {
    let rig = Rig::new();
    let asking =
        |path, size| post_head(path, &format!("Expect: 100-continue\r\nContent-Length: {size}"));
    let mut peer = rig.send(get("/hold") + &asking("/echo", 2));
    rig.take_held().text("earlier");
    peer.expect(200, "earlier");
    peer.expect(100, "");
    peer.send("hi").expect(200, "hi");
    peer.send(asking("/echo", 2) + "ho").expect(200, "ho");
    rig.send(asking("/echo", 1 << 30)).expect_last(413, "limit");
    rig.send(asking("/nowhere", 2)).expect_last(404, "no route");

    let mut old = rig.send(asking("/echo", 2).replace("HTTP/1.1", "HTTP/1.0"));
    assert!(old.is_quiet());
    old.send("hi");
    old.expect_last(200, "hi");
}

#[test]
fn head_gets_the_headers_of_get_and_no_body() {
    let routes = Router::new().get("/piped", |_, _, res| res.pipe(&b"piped"[..]));
    let mut peer = Rig::with_routes(routes).connect();
    for (path, status, header, value) in [
        ("/say/hello", 200, "content-length", "5"),
        ("/flood", 200, "content-length", "50331648"),
        ("/piped", 200, "transfer-encoding", "chunked"),
        ("/nowhere", 404, "content-type", "text/plain; charset=utf-8"),
    ] {
        peer.send(get(path).replace("GET", "HEAD"));
        let head = Response::read_head(&mut peer.stream).unwrap();
        assert_eq!((head.status, head.header(header)), (status, Some(value)));
        assert!(peer.is_quiet(), "{path}");
    }
    assert_eq!(peer.get("/say/body").text(), "body");
}

#[test]
fn http_1_0_can_keep_alive_but_never_gets_chunks() {
    let routes = Router::new().get("/piped", |_, _, res| res.pipe(&b"piped"[..]));
    let kept = |path| format!("GET {path} HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    let mut peer = Rig::with_routes(routes).send(kept("/say/hi") + &kept("/piped"));
    assert_eq!(peer.expect(200, "hi").header("connection"), Some("keep-alive"));
    assert_eq!(peer.expect_last(200, "piped").body, b"piped");
}

#[test]
fn requests_that_arrive_with_the_fin_are_all_answered() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    peer.socket().write_all(get("/say/hi").repeat(100).as_bytes()).unwrap();
    peer.half_close();
    (0..100).for_each(|_| drop(peer.expect(200, "hi")));
    peer.expect_eof();
    rig.until(|| rig.connections() == 0);
}

#[test]
fn a_request_cut_short_by_eof_gets_400_and_never_runs() {
    let rig = Rig::new();
    for part in ["GET /say".into(), post_head("/echo", "Content-Length: 5") + "hi"] {
        let mut peer = rig.send(part);
        peer.half_close();
        peer.expect_last(400, "middle of a request");
    }
    assert!(rig.seen().ran.is_empty());
}

#[test]
fn a_half_close_fires_the_signal_and_an_answer_is_still_delivered() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold"));
    peer.half_close();
    rig.until(|| rig.seen().aborts == [AbortReason::Disconnected]);
    rig.take_held().text("all the same");
    peer.expect(200, "all the same");
    peer.expect_eof();
}

#[test]
fn a_handler_that_gives_up_on_a_client_that_left_sends_nothing() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/say/earlier") + &get("/hold") + &get("/say/behind"));
    peer.half_close();
    rig.until(|| !rig.seen().aborts.is_empty());
    drop(rig.take_held());
    peer.expect(200, "earlier");
    peer.expect_eof();
    assert_eq!(rig.seen().completed[1..], [(None, Ending::Cut(CloseReason::ClientLeft))]);
}

#[test]
fn eof_does_not_abort_a_handler_that_has_already_let_go() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold"));
    drop(rig.take_held());
    peer.half_close();
    peer.expect(500, "dropped");
    assert_eq!(rig.seen().aborts, []);
}

#[test]
fn a_reset_aborts_the_handler_and_its_answer_reaches_nobody() {
    let rig = Rig::new();
    let peer = rig.send(get("/say/unread") + &get("/hold"));
    rig.until(|| !peer.is_quiet());
    drop(peer);
    rig.until(|| rig.seen().aborts == [AbortReason::Disconnected]);
    assert_eq!(rig.seen().completed[1..], [(None, Ending::Cut(CloseReason::SocketError))]);

    let mut heir_to_its_slot = rig.send(get("/hold"));
    rig.take_held().text("for the first");
    rig.take_held().text("for the second");
    heir_to_its_slot.expect(200, "for the second");
}

#[test]
fn a_client_that_writes_on_after_its_refusal_can_still_read_it() {
    let rig = Rig::new();
    let mut peer = rig.send(post_head("/echo", "Content-Length: 99999999"));
    peer.send(vec![0; 16 << 20]);
    peer.expect_last(413, "limit");
    rig.until(|| rig.connections() == 0);
}

#[test]
fn lingering_lasts_until_a_second_of_silence() {
    // Two answers in one turn, the second from a callback, flush the connection twice.
    let routes = Router::new().get("/soon", |lp, _, res| {
        lp.set_immediate(|_| res.header("Connection", "close").end());
    });
    let rig = Rig::with_routes(routes);
    let mut peer = rig.send(get("/say/hi") + &get("/soon"));
    for _ in 0..3 {
        rig.advance(999);
        assert_eq!(rig.connections(), 1);
        peer.send("more");
    }
    rig.advance(1000);
    assert_eq!(rig.connections(), 0);
}

#[test]
fn several_listeners_serve_ipv4_and_ipv6() {
    let routes = Router::new().get("/me", |_, req, res| res.text(req.peer().unwrap().to_string()));
    let rig = Rig::start("127.0.0.1:0, [::1]:0,0", Limits::default(), routes);
    assert_eq!(
        rig.addresses.iter().map(|one| one.is_ipv6()).collect::<Vec<_>>(),
        [false, true, false]
    );
    for &address in &rig.addresses {
        let mut peer = rig.connect_to(address);
        assert_eq!(peer.get("/me").text(), peer.socket().local_addr().unwrap().to_string());
    }
}

#[test]
fn a_failed_bind_names_the_address() {
    let rig = Rig::new();
    for (address, kind) in [
        (&*rig.addresses[0].to_string(), ErrorKind::AddrInUse),
        ("127.0.0.1", ErrorKind::InvalidInput),
        ("127.0.0.1:65536", ErrorKind::InvalidInput),
    ] {
        let error = Listener::bind(&format!("127.0.0.1:0,{address}")).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().contains(address), "{error}");
    }
}
