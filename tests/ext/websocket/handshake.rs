//! Which requests become WebSockets.

use lastcall::Server;

use super::frames::{TEXT, expect_frame, frame, opening};
use super::site::Site;
use crate::support::client::{Response, get};

#[test]
fn letter_case_spacing_and_lists_are_as_good_as_the_plain_form() {
    let site = Site::new();
    for (plain, written) in [
        ("", ""),
        ("Upgrade: websocket", "UPGRADE:h2c ,  WebSocket "),
        ("Connection: Upgrade", "connection: keep-alive, upgrade"),
        ("Connection: Upgrade", "Connection: keep-alive\r\nConnection: Upgrade"),
        ("Sec-WebSocket-Key: ", "sec-websocket-key:\t"),
        ("13", "13\r\nSec-WebSocket-Extensions: permessage-deflate"),
    ] {
        let request = opening("/").replacen(plain, written, 1).into_bytes();
        let mut peer = site.rig.send([request, frame(TEXT, "early")].concat());
        let response = peer.response();
        assert_eq!(response.header("sec-websocket-accept"), Some("s3pPLMBiTxaQ9kYGzzhZRbK+xOo="));
        assert_eq!((response.status, response.header("sec-websocket-extensions")), (101, None));
        expect_frame(&mut peer.stream, TEXT, "early");
    }
}

#[test]
fn a_bad_handshake_is_told_what_is_wrong() {
    let site = Site::new();
    for (good, bad, status, cause) in [
        ("Upgrade: websocket", "Upgrade: websockets", 426, "Upgrade: websocket"),
        ("Connection: Upgrade", "Connection: keep-alive", 400, "Connection: Upgrade"),
        ("Version: 13", "Version: 8", 426, "must be 13"),
        ("Sec-WebSocket-Version", "Other", 426, "must be 13"),
        ("Sec-WebSocket-Key", "Other", 400, "Key"),
        ("dGhl", "", 400, "Key"),
        ("dGhl", "d!hl", 400, "Key"),
        ("==", "==\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==", 400, "Key"),
    ] {
        let response = site.rig.send(opening("/").replace(good, bad)).expect(status, cause);
        assert_eq!(response.header("sec-websocket-version"), (status == 426).then_some("13"));
    }
    site.rig.send(get("/")).expect(426, "this is a WebSocket");
    site.rig.send(opening("/").replace("1.1", "1.0")).expect_last(400, "HTTP/1.1");
    let mut head = site.rig.send(opening("/").replace("GET", "HEAD"));
    assert_eq!(Response::read_head(&mut head.stream).unwrap().status, 405);
    assert_eq!((site.endpoint.connections(), site.seen.borrow().sockets.len()), (0, 0));
}

#[test]
fn the_servers_favourite_subprotocol_is_chosen() {
    let site = Site::new();
    for (offer, chosen) in [
        ("v1 ,v2", Some("v2")),
        ("v0\r\nsec-websocket-protocol: v1", Some("v1")),
        ("v3, v22", None),
    ] {
        let request = opening("/").replace("13", &format!("13\r\nSec-WebSocket-Protocol: {offer}"));
        assert_eq!(site.rig.send(request).response().header("sec-websocket-protocol"), chosen);
        site.rig.advance(0);
        assert_eq!(site.seen.borrow_mut().sockets.remove(0).protocol(), chosen);
    }
}

#[test]
fn a_full_endpoint_answers_503_until_someone_leaves() {
    let site = Site::with_limits(|limits| limits.max_connections = 1);
    let (peer, _kept_handle) = site.open();
    site.rig.send(opening("/")).expect(503, "too many");
    drop(peer);
    site.wait_until_empty();
    site.open();
}

#[test]
fn upgrades_go_on_in_the_drain_delay_and_get_503_in_the_drain() {
    let site = Site::new();
    site.rig.tell(Server::disable_keep_alive);
    site.open();
    let mut late = site.rig.connect();
    site.rig.close();
    late.send(opening("/"));
    let refusal = late.expect_last(503, "shutting down");
    assert_eq!(refusal.header("sec-websocket-accept"), None);
}
