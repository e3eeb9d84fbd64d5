//! The client that applications test their handlers with.

use std::io::{self, ErrorKind};

use lastcall::testing::{TestClient, TestPart};
use lastcall::{Loop, Router};

use super::rig::Tap;
use crate::support::{HOUR, assert_has, ms, traced_loop};

fn streams() -> Router {
    fn spin(lp: &mut Loop) {
        lp.set_immediate(spin);
    }
    Router::new()
        .get("/ticks", |lp, _, res| {
            let body = res.stream();
            lp.set_interval(ms(10_000), move |_, _| _ = body.write("tick\ntock\n"));
        })
        .get("/zeros", |_, _, res| res.pipe(io::repeat(0)))
        .get("/spin", |lp, _, res| {
            lp.set_timeout(HOUR, |_| res.end());
            spin(lp);
        })
        .get("/large", |_, _, res| res.bytes(vec![7; 3 << 20]))
        .get("/short", |_, _, res| res.text("one two three"))
}

#[test]
fn no_endless_response_holds_a_test_for_ever() {
    let (mut lp, _) = traced_loop();
    let client = TestClient::new(&mut lp, streams()).unwrap();
    let began = lp.now();
    let error = client.get(&mut lp, "/ticks").unwrap_err();
    assert_eq!((error.kind(), lp.now() - began), (ErrorKind::TimedOut, 24 * HOUR));
    assert_has(&error.to_string(), "TestClient::open");
    assert_has(&client.get(&mut lp, "/zeros").unwrap_err().to_string(), "over 67108864 bytes");
    assert_eq!(client.get(&mut lp, "/spin").unwrap_err().kind(), ErrorKind::TimedOut);
}

#[test]
fn the_bounds_can_be_set() {
    let mut lp = Loop::new().unwrap();
    let client = TestClient::new(&mut lp, streams()).unwrap();
    let error = client.with_timeout(ms(1)).get(&mut lp, "/ticks").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert!(client.with_max_body_bytes(1 << 20).get(&mut lp, "/large").is_err());
    assert_eq!(client.get(&mut lp, "/large").unwrap().body(), vec![7; 3 << 20]);
}

#[test]
fn a_body_can_be_read_in_parts() {
    let (mut lp, trace) = traced_loop();
    let client = TestClient::new(&mut lp, streams()).unwrap();
    let mut ticks = client.open(&mut lp, "/ticks").unwrap();
    trace.note(&lp, ticks.head().status());
    for text in ["\n", "\n", "tock"] {
        let read = ticks.read_until(&mut lp, text).unwrap();
        trace.note(&lp, read.escape_debug());
    }
    assert_eq!(trace.take(), r"200@0 tick\n@10000 tock\n@10000 tick\ntock@20000");
    assert_eq!(ticks.read(&mut lp).unwrap(), b"\n");

    let mut short = client.open(&mut lp, "/short").unwrap();
    assert_eq!(short.read_until(&mut lp, " ").unwrap(), "one ");
    assert_has(&short.read_until(&mut lp, "four").unwrap_err().to_string(), "no \"four\"");
    assert_eq!(short.read(&mut lp).unwrap(), b"two three");
    assert_eq!(short.read(&mut lp).unwrap(), b"");
}

#[test]
fn a_stream_that_is_not_read_holds_its_producer_back() {
    let (mut lp, _) = traced_loop();
    let tap = Tap::default();
    let taken = tap.0.clone();
    let routes = Router::new().get("/", move |_, _, res| res.pipe(tap.clone()));
    let _stream = TestClient::new(&mut lp, routes).unwrap().open(&mut lp, "/").unwrap();
    lp.run_for(ms(1000)).unwrap();
    assert!((1..2 << 20).contains(&taken.get()), "{}", taken.get());
}

#[test]
fn a_handler_hears_it_hang_up() {
    let (mut lp, trace) = traced_loop();
    let noted = trace.clone();
    let routes = Router::new().get("/", move |_, _, res| {
        let (body, noted) = (res.stream(), noted.clone());
        body.signal()
            .on_abort(move |lp, why| noted.note(lp, format!("{why:?} {}", body.is_closed())));
    });
    let stream = TestClient::new(&mut lp, routes).unwrap().open(&mut lp, "/").unwrap();
    stream.hang_up(&mut lp).unwrap();
    assert_has(&trace.take(), "Disconnected");
}

#[test]
fn it_sends_a_peer_headers_and_forms() {
    let (mut lp, _) = traced_loop();
    let routes = Router::new().post("/", |_, req, res| {
        let (cookie, kind) = (req.header("cookie"), req.header("content-type").unwrap());
        let body = String::from_utf8_lossy(req.body());
        res.text(format!("{:?} {cookie:?} {kind}\n{body}", req.peer()));
    });
    let plain = TestClient::new(&mut lp, routes).unwrap();
    let client = plain.with_peer(([192, 0, 2, 1], 5).into()).with_header("Cookie", "a=1");
    assert_eq!(
        client.post_form(&mut lp, "/", &[("a b", "&é"), ("c", "")]).unwrap().text(),
        "Some(192.0.2.1:5) Some(\"a=1\") application/x-www-form-urlencoded\na%20b=%26%C3%A9&c="
    );
    let parts = [TestPart::text("a", "TestClientBoundary"), TestPart::file("f", "\".bin", "1")];
    assert_eq!(
        plain.post_multipart(&mut lp, "/", &parts).unwrap().text(),
        "None None multipart/form-data; boundary=TestClientBoundaryx\n\
         --TestClientBoundaryx\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n\
         TestClientBoundary\r\n\
         --TestClientBoundaryx\r\nContent-Disposition: form-data; name=\"f\"; filename=\"%22.bin\"\r\n\
         Content-Type: application/octet-stream\r\n\r\n1\r\n--TestClientBoundaryx--\r\n"
    );
}
