//! Corners of RFC 9110 that real peers rely on.

use lastcall::{HttpError, Router, handler};

use super::rig::Rig;
use crate::support::client::{Response, get};

fn head(rig: &Rig, target: &str) -> Response {
    let mut peer = rig.send(get(target).replacen("GET", "HEAD", 1) + &get("/say/next"));
    let response = Response::read_head(&mut peer.stream).unwrap();
    peer.expect(200, "next");
    response
}

#[test]
fn connect_is_well_formed_but_not_implemented() {
    for target in ["example.com:443", "[::1]:443"] {
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n");
        Rig::new().send(request).expect_last(501, "CONNECT");
    }
}

#[test]
fn a_head_route_states_only_a_length_that_it_knows() {
    let routes = Router::new()
        .route("HEAD", "/unknown", handler(|_, _, res| res.end()))
        .route("HEAD", "/known", handler(|_, _, res| res.header("Content-Length", " 42").end()))
        .route("HEAD", "/zero", handler(|_, _, res| res.header("Content-Length", "0").end()))
        .get("/empty", |_, _, res| res.text(""))
        .get("/wrong", |_, _, res| res.header("Content-Length", "42").end());
    let rig = Rig::with_routes(routes);
    let unknown = head(&rig, "/unknown");
    assert_eq!(
        (unknown.header("content-length"), unknown.header("transfer-encoding")),
        (None, None)
    );
    assert_eq!(head(&rig, "/known").header("content-length"), Some("42"));
    for target in ["/zero", "/empty"] {
        assert_eq!(head(&rig, target).header("content-length"), Some("0"), "{target}");
    }
    assert_eq!(head(&rig, "/say/four").header("content-length"), Some("4"));
    assert_eq!(rig.connect().get("/wrong").header("content-length"), Some("0"));
}

#[test]
fn an_upgrade_header_is_named_in_connection() {
    let required = HttpError::new(426, "this is a WebSocket").header("Upgrade", "websocket");
    let rig =
        Rig::with_routes(Router::new().get("/", move |_, _, res| res.error(required.clone())));
    assert_eq!(rig.connect().get("/").header("connection"), Some("Upgrade"));
}

#[test]
fn a_raw_latin_1_byte_in_a_query_is_named_as_the_cause() {
    Rig::new()
        .send(b"GET /?name=Ren\xe9 HTTP/1.1\r\nHost: a\r\n\r\n")
        .expect_last(400, "not UTF-8");
}
