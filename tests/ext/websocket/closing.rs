//! The close handshake, and clients that break the protocol.

use std::io::Read;

use lastcall::websocket::{Endpoint, Event, WebSocketLimits};
use lastcall::{Handler, PanicPolicy, Router, handler};

use super::frames::*;
use super::site::Site;
use crate::http::rig::Rig;
use crate::support::{assert_has, ms};

#[test]
fn a_clients_close_is_answered_after_its_messages_and_we_hang_up_first() {
    let site = Site::new();
    let (mut peer, _) = site.open();
    peer.send([frame(TEXT, "last"), close(4000, "bye"), frame(TEXT, "too late")].concat());
    expect_frame(&mut peer.stream, TEXT, "last");
    assert_eq!(expect_close(&mut peer.stream, 4000), "bye");
    peer.expect_eof();
    site.wait_until_empty();
    assert_eq!(site.events(), ["last", "closed 4000 cleanly"]);

    let (mut peer, _) = site.open();
    expect_frame(&mut peer.send(frame(CLOSE, "")).stream, CLOSE, "");
    assert_eq!(site.events(), ["closed 1005 cleanly"]);
}

#[test]
fn our_close_is_the_last_frame_and_waits_for_the_reply() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    socket.close(1000, &"é".repeat(100));
    socket.close(4000, "second");
    assert_eq!(expect_close(&mut peer.stream, 1000), "é".repeat(61));
    peer.send([frame(TEXT, "crossed"), frame(PING, "")].concat());
    assert!(peer.is_quiet());
    peer.send(close(1000, ""));
    peer.expect_eof();
    assert_eq!(site.events(), ["crossed", "closed 1000 cleanly"]);

    let (mut peer, socket) = site.open();
    socket.close(1006, "");
    expect_close(&mut peer.stream, 1011);
}

#[test]
fn every_registered_code_is_sent_and_received_and_no_other() {
    let site = Site::new();
    let registered = (1000..=1003).chain(1007..=1014).chain([3000, 3003, 3008, 4999]);
    let others = [0, 999, 1004, 1005, 1006, 1015, 1016, 2999, 5000];
    let cases = registered.map(|code| (code, code, code));
    for (code, echoed, sent) in cases.chain(others.map(|code| (code, 1002, 1011))) {
        let (mut peer, _) = site.open();
        expect_close(&mut peer.send(close(code, "")).stream, echoed);
        assert_has(&site.events().concat(), &format!("closed {echoed}"));

        let (mut peer, socket) = site.open();
        socket.close(code, "");
        expect_close(&mut peer.stream, sent);
    }
}

#[test]
fn each_fault_gets_its_code_and_its_cause() {
    let site = Site::with_limits(|limits| limits.max_message_bytes = 200);
    let endless = [&[BINARY, 0xff][..], &[0x7f; 12]].concat();
    for (bytes, code, cause) in [
        (vec![TEXT, 1, b'x'], 1002, "unmasked"),
        (frame(TEXT | 0x40, "x"), 1002, "Reserved bits"),
        (frame(0x83, "x"), 1002, "3"),
        (frame(LAST, "x"), 1002, "nothing to continue"),
        (frame(PING & !LAST, ""), 1002, "Fragmented control"),
        (frame(PING, [0; 126]), 1002, "too big"),
        (frame(CLOSE, [3]), 1002, "close sequence"),
        (close(1005, ""), 1002, "1005 is not a close code"),
        (frame(TEXT, [0xff]), 1007, "UTF-8"),
        (frame(FIRST_TEXT, [b'x', 0xff]), 1007, "UTF-8"),
        ([frame(FIRST_TEXT, [0xc3]), frame(LAST, "")].concat(), 1007, "UTF-8"),
        ([frame(FIRST_TEXT, "x"), frame(TEXT, "y")].concat(), 1002, "more fragments"),
        (frame(CLOSE, [3, 232, 0xff]), 1007, "UTF-8"),
        (frame(BINARY, [0; 201]), 1009, "200 bytes"),
        ([frame(FIRST_TEXT, [b'x'; 200]), frame(MORE, "x")].concat(), 1009, "200 bytes"),
        (endless, 1009, "200 bytes"),
    ] {
        let (mut peer, _) = site.open();
        assert_has(&expect_close(&mut peer.send(bytes).stream, code), cause);
        peer.expect_eof();
        assert_has(&site.events().concat(), &format!("closed {code}"));
    }
    site.wait_until_empty();
}

#[test]
fn a_client_that_reads_only_after_its_huge_message_still_finds_1009() {
    let site = Site::new();
    let (mut peer, _) = site.open();
    for part in frame(BINARY, vec![0; 8 << 20]).chunks(1 << 20) {
        peer.send(part);
        site.rig.advance(900);
    }
    expect_close(&mut peer.stream, 1009);
    peer.expect_eof();
}

#[test]
fn lingering_ends_after_a_second_of_silence_or_ten_in_all() {
    for (chatter, tenths) in [("", 10), ("x", 100)] {
        let site = Site::new();
        let (mut peer, _) = site.open();
        expect_close(&mut peer.send(close(1000, "")).stream, 1000);
        assert_eq!(peer.stream.read(&mut [0]).unwrap(), 0);
        for _ in 0..tenths {
            assert_eq!(site.endpoint.connections(), 1);
            peer.send(chatter);
            site.rig.advance(100);
        }
        site.wait_until_empty();
    }
}

#[test]
fn a_client_that_just_leaves_is_1006_and_its_last_message_counts() {
    let site = Site::new();
    let (mut peer, _) = site.open();
    peer.send(frame(TEXT, "last")).half_close();
    expect_frame(&mut peer.stream, TEXT, "last");
    peer.expect_eof();
    site.wait_until_empty();
    assert_eq!(site.events(), ["last", "closed 1006"]);

    // Unread output makes this one a reset.
    let (peer, socket) = site.open();
    site.pile_up(&socket, |socket| socket.is_congested());
    drop(peer);
    site.wait_until_empty();
    assert_eq!(site.events(), ["closed 1006"]);
}

#[test]
fn a_panic_in_the_callback_closes_its_socket_with_1011() {
    let site = Site::new();
    site.rig.lp().on_fatal(|_, _| {});
    let (mut peer, _) = site.open();
    peer.send([frame(TEXT, "panic"), frame(TEXT, "after")].concat());
    expect_close(&mut peer.stream, 1011);
    assert_eq!(site.events(), ["closed 1011"]);
}

#[test]
fn so_does_one_in_anything_else_that_its_request_has_set_going() {
    let endpoint = Endpoint::new(WebSocketLimits::default());
    let route = handler(move |lp, req, res| {
        endpoint.accept(req, res, |lp, _, event| {
            if let Event::Message(_) = event {
                lp.set_immediate(|_| panic!("on purpose"));
            }
        });
        match req.path() {
            "/handler" => panic!("on purpose"),
            "/timer" => _ = lp.set_timeout(ms(5), |_| panic!("on purpose")),
            _ => {}
        }
    });
    let route = route.panic_policy(PanicPolicy::FailRequest);
    let rig = Rig::with_routes(Router::new().route("GET", "/{way}", route));
    for path in ["/handler", "/timer", "/message"] {
        let mut peer = rig.send(opening(path));
        assert_eq!(peer.response().status, 101);
        rig.advance(5);
        if path == "/message" {
            peer.send(frame(TEXT, "go"));
        }
        expect_close(&mut peer.stream, 1011);
    }
}
