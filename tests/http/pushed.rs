//! Response bodies that are pushed over time.

use lastcall::{AbortReason, BodyWriter, CloseReason, Ending, HttpError, Router, WriteError};

use super::rig::{Peer, Rig};
use crate::support::client::{Response, get, read_chunk};

fn open(rig: &Rig, request: &str) -> (Peer, BodyWriter) {
    let mut peer = rig.send(request);
    let writer = rig.take_held().stream();
    assert_eq!(Response::read_head(&mut peer.stream).unwrap().status, 200);
    (peer, writer)
}

fn chunk(peer: &mut Peer) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    read_chunk(&mut peer.stream, &mut bytes).map(|_| String::from_utf8(bytes).unwrap())
}

#[test]
fn each_write_arrives_by_itself_and_the_next_request_waits_for_the_end() {
    let rig = Rig::new();
    let (mut peer, writer) = open(&rig, &(get("/hold") + &get("/say/next")));
    for word in ["one", "two"] {
        // Past the deadline, which ends with the head.
        rig.advance(20_000);
        writer.write("").and(writer.write(word)).unwrap();
        assert_eq!(chunk(&mut peer).unwrap(), word);
    }
    writer.end();
    assert_eq!(writer.write("late"), Err(WriteError::Closed));
    assert_eq!(chunk(&mut peer).unwrap(), "");
    peer.expect(200, "next");
    assert_eq!(rig.seen().completed[0], (Some(200), Ending::Answered));
    assert_eq!(rig.seen().aborts, []);
}

#[test]
fn a_client_that_does_not_read_fills_the_writer_and_loses_nothing() {
    let rig = Rig::new();
    let (mut peer, writer) = open(&rig, &get("/hold"));
    let mut written = 0;
    while writer.write([b'x'; 50_000]).is_ok() {
        written += 50_000;
        assert!(written < super::rig::FLOOD_BYTES, "it never pushed back");
        rig.advance(0);
    }
    assert_eq!(writer.write("x"), Err(WriteError::Full));
    writer.on_writable(|_, writer| writer.write("!").map(|()| writer.end()).unwrap());
    let chunks = std::iter::repeat_with(|| chunk(&mut peer).unwrap());
    let body: String = chunks.take_while(|chunk| !chunk.is_empty()).collect();
    assert!(body == "x".repeat(written) + "!");
}

#[test]
fn a_body_that_is_dropped_silent_or_forced_never_looks_complete() {
    type Cut = fn(&Rig, BodyWriter);
    let cases: [(Cut, _); 3] = [
        (|_, writer| drop(writer), CloseReason::BodyFailed),
        (|rig, _writer| rig.advance(30_000), CloseReason::WriteTimeout),
        (
            |rig, writer| {
                rig.tell(lastcall::Server::close_all_connections);
                rig.advance(100);
                assert_eq!(writer.signal().reason(), Some(AbortReason::Shutdown));
                assert!(writer.is_closed());
            },
            CloseReason::Forced,
        ),
    ];
    for (cut, reason) in cases {
        let rig = Rig::new();
        let (mut peer, writer) = open(&rig, &get("/hold"));
        writer.write("some").unwrap();
        assert_eq!(chunk(&mut peer).unwrap(), "some");
        cut(&rig, writer);
        assert!(chunk(&mut peer).is_err(), "{reason}");
        assert_eq!(rig.seen().completed, [(Some(200), Ending::Cut(reason))]);
    }
}

#[test]
fn a_drain_tells_every_stream_and_waits_for_those_that_go_on() {
    let rig = Rig::new();
    let (mut endless, endless_writer) = open(&rig, &get("/hold"));
    let (mut finite, finite_writer) = open(&rig, &get("/hold"));
    let mut late = rig.send(get("/hold"));
    endless_writer.on_server_close(|_, writer| writer.end());
    rig.close();
    assert_eq!(chunk(&mut endless).unwrap(), "");

    let late_writer = rig.take_held().stream();
    late_writer.on_server_close(|_, writer| writer.end());
    assert!(late.response().closes());
    rig.advance(5_000);
    assert!(rig.seen().drained.is_none());
    finite_writer.write("the rest").unwrap();
    finite_writer.end();
    assert_eq!([chunk(&mut finite).unwrap(), chunk(&mut finite).unwrap()], ["the rest", ""]);
    assert_eq!(rig.finish(), 0);
}

#[test]
fn the_writer_hears_of_a_hang_up_a_head_request_and_a_missed_deadline() {
    let rig = Rig::new();
    let (peer, writer) = open(&rig, &get("/hold"));
    drop(peer);
    rig.until(|| writer.signal().is_aborted());

    let (mut peer, writer) = open(&rig, &get("/hold").replace("GET", "HEAD"));
    assert!(writer.is_closed() && writer.signal().is_aborted());
    assert_eq!(peer.get("/say/next").text(), "next");

    peer.send(get("/hold"));
    rig.advance(5_000);
    peer.expect(504, "deadline");
    assert_eq!(rig.take_held().stream().write("late"), Err(WriteError::Closed));
}

#[test]
fn a_handler_that_fails_before_its_head_has_left_gives_its_error() {
    let rig = Rig::with_routes(Router::new().get("/", |lp, _, res| {
        let writer = res.stream();
        lp.set_immediate(move |_| assert!(writer.is_closed()));
        Err(HttpError::new(409, "changed my mind"))
    }));
    rig.send(get("/")).expect(409, "changed my mind");
}

#[test]
fn http_1_0_gets_the_body_up_to_the_close() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold").replace("1.1", "1.0"));
    let writer = rig.take_held().stream();
    writer.write("plain").unwrap();
    writer.end();
    assert_eq!(peer.response().text(), "plain");
}
