//! Events, and one client's stream of them.

use std::io::BufRead;

use lastcall::sse::{Event, EventStream, StreamOptions};
use lastcall::{AbortReason, WriteError};

use super::subscriber::Subscriber;
use crate::http::rig::{FLOOD_BYTES, Rig, ms};
use crate::support::assert_has;
use crate::support::client::{Response, get};

fn open_held(rig: &Rig, options: &StreamOptions) -> EventStream {
    let res = rig.take_held();
    EventStream::open(&mut rig.lp(), res, options)
}

fn open(rig: &Rig) -> (Subscriber<impl BufRead + use<>>, EventStream) {
    let peer = rig.send(get("/hold"));
    let stream = open_held(rig, &StreamOptions::default());
    let mut client = Subscriber::new(peer.stream);
    client.expect(&[":"]);
    (client, stream)
}

#[test]
fn every_kind_of_line_break_stays_inside_the_data() {
    for (data, wire) in [
        ("", "data: \n\n"),
        (" é ", "data:  é \n\n"),
        ("a\rb\nc\r\nd", "data: a\ndata: b\ndata: c\ndata: d\n\n"),
        ("\n\rid: 9\n", "data: \ndata: \ndata: id: 9\ndata: \n\n"),
    ] {
        assert_eq!(Event::new(data).to_string(), wire);
    }
    let event = Event::new("x").with_id(7).and_then(|event| event.with_name("é"));
    assert_eq!(event.unwrap().to_string(), "id: 7\nevent: é\ndata: x\n\n");
}

#[test]
fn an_id_or_a_name_cannot_add_a_line() {
    for bad in ["1\ndata: x", "1\r", "\0"] {
        assert_has(&Event::new("").with_id(bad).unwrap_err().to_string(), "event's id");
        assert_has(&Event::new("").with_name(bad).unwrap_err().to_string(), "event's name");
    }
}

#[test]
fn heartbeats_carry_a_silent_stream_past_the_write_timeout() {
    let rig = Rig::new();
    let (mut client, stream) = open(&rig);
    rig.advance(60_000);
    stream.send(&Event::new("at last")).unwrap();
    drop(stream);
    client.expect(&[":", ":", ":", ":", "data: at last"]);
    assert_eq!(client.next(), None);
}

#[test]
fn a_drain_ends_open_and_late_streams_with_their_last_chunk() {
    let rig = Rig::new();
    let (mut client, stream) = open(&rig);
    let late_peer = rig.send(get("/hold"));
    rig.close();
    assert_eq!(client.next(), None);
    assert_eq!(stream.signal().reason(), Some(AbortReason::Shutdown));
    assert_eq!(stream.send(&Event::new("late")), Err(WriteError::Closed));

    let mut options = StreamOptions::default();
    options.retry = Some(ms(2500));
    let _late = open_held(&rig, &options);
    assert_eq!(Subscriber::new(late_peer.stream).collect::<Vec<_>>(), ["retry: 2500"]);
    assert_eq!(rig.finish(), 0);
}

#[test]
fn a_client_that_falls_behind_gets_every_event_up_to_a_clean_end() {
    let rig = Rig::new();
    let (client, stream) = open(&rig);
    let (event, mut sent) = (Event::new("x".repeat(10_000)), 0);
    while stream.send(&event).is_ok() {
        sent += 1;
        assert!(sent * 10_000 < FLOOD_BYTES, "it never pushed back");
        rig.advance(0);
    }
    assert!(stream.is_closed() && stream.signal().is_aborted());
    assert_eq!(client.count(), sent);
}

#[test]
fn a_hang_up_or_a_head_request_ends_the_stream_and_holds_no_shutdown() {
    let rig = Rig::new();
    let (client, stream) = open(&rig);
    drop(client);
    rig.until(|| stream.signal().reason() == Some(AbortReason::Disconnected));

    let mut peer = rig.send(get("/hold").replace("GET", "HEAD"));
    let stream = open_held(&rig, &StreamOptions::default());
    assert_eq!(Response::read_head(&mut peer.stream).unwrap().status, 200);
    rig.until(|| stream.signal().is_aborted());
    rig.close();
    assert_eq!(rig.finish(), 0);
}
