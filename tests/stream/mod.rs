//! `Readable`, `Writable` and `pipe`, with both other ends worked by hand.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use lastcall::stream::{Charge, Feed, Flow, Readable, Sink, Writable};
use lastcall::testing::TestClient;
use lastcall::{Loop, Router, WriteError};

const HIGH_WATER: usize = 64 * 1024;

fn piped() -> (Loop, Feed, Readable, Sink, Writable) {
    let lp = Loop::new().unwrap();
    let (feed, from) = Feed::new(lp.callback_queue(), || {});
    let (sink, to) = Sink::new(lp.callback_queue(), || {});
    from.pipe(&to);
    (lp, feed, from, sink, to)
}

fn taken(sink: &Sink) -> Vec<u8> {
    let mut bytes = Vec::new();
    sink.take(&mut bytes);
    bytes
}

#[test]
fn a_source_has_only_the_room_that_its_destination_has() {
    let (mut lp, feed, _from, sink, _to) = piped();
    feed.push(&mut lp, &[0; 1000]);
    assert_eq!(feed.room(usize::MAX), HIGH_WATER - 1000);
    feed.push(&mut lp, &[0; HIGH_WATER - 1000]);
    assert_eq!(feed.room(usize::MAX), 0);
    assert_eq!(taken(&sink).len(), HIGH_WATER);
    lp.run().unwrap();
    assert_eq!(feed.room(usize::MAX), HIGH_WATER);
}

#[test]
fn what_is_pushed_past_the_room_waits_its_turn_and_so_does_the_end() {
    let (mut lp, feed, _from, sink, _to) = piped();
    for piece in [&[0; HIGH_WATER][..], b"a", b"b"] {
        feed.push(&mut lp, piece);
    }
    feed.end(Ok(()));
    lp.run().unwrap();
    assert_eq!((sink.flow(), taken(&sink).len()), (Flow::Open, HIGH_WATER));
    lp.run().unwrap();
    assert_eq!((sink.flow(), &*taken(&sink)), (Flow::Ended, &b"ab"[..]));
}

#[test]
fn a_source_that_fails_is_dropped_or_is_destroyed_never_looks_whole() {
    let ways: [fn(Feed, &Readable); 3] = [
        |feed, _| feed.end(Err(io::Error::other("broken"))),
        |feed, _| drop(feed),
        |_feed, from| from.destroy(),
    ];
    for end_badly in ways {
        let (mut lp, feed, from, sink, _to) = piped();
        end_badly(feed, &from);
        lp.run().unwrap();
        assert_eq!(sink.flow(), Flow::Aborted);
    }
}

#[test]
fn a_destination_that_closes_closes_even_a_silent_source() {
    let (mut lp, feed, _from, sink, to) = piped();
    let heard = Rc::new(RefCell::new(None));
    let hears = heard.clone();
    to.on_close(move |_, closed| _ = hears.replace(closed.err().map(|it| it.kind())));
    drop(sink);
    lp.run().unwrap();
    assert!(feed.is_closed());
    assert_eq!(heard.take(), Some(ErrorKind::BrokenPipe));
}

#[test]
fn a_writer_is_held_to_its_length() {
    let (_lp, _feed, _from, sink, to) = piped();
    sink.set_length(Some(3));
    assert_eq!([to.write("ab"), to.write("cd")], [Ok(()), Err(WriteError::Closed)]);
    to.end();
    assert_eq!(sink.flow(), Flow::Aborted);
}

#[test]
fn a_budget_that_fills_takes_back_no_room_whether_or_not_anyone_has_asked() {
    let routes = Router::new().get("/", |lp, _, res| {
        let mut outcomes = Vec::new();
        for asks in [true, false] {
            let (_sink, stream) = Sink::new(lp.callback_queue(), || {});
            stream.charge_to(res.budget());
            stream.write([0; 10_000]).unwrap();
            assert!(!asks || stream.is_writable());
            let others = Charge::new(res.budget());
            others.set(1 << 40);
            outcomes.extend([stream.write("x"), stream.write("x")]);
        }
        res.text(format!("{outcomes:?}"));
    });
    let mut lp = Loop::with_manual_clock().unwrap();
    let response = TestClient::new(&mut lp, routes).unwrap().get(&mut lp, "/").unwrap();
    assert_eq!(response.text(), "[Ok(()), Err(Full), Ok(()), Err(Full)]");
}

#[test]
fn a_pipe_that_has_lost_its_place_does_not_end_its_destination_as_whole() {
    let (mut lp, feed, from, first, _to) = piped();
    feed.push(&mut lp, b"half");
    let (second, to) = Sink::new(lp.callback_queue(), || {});
    from.pipe(&to);
    feed.push(&mut lp, b"rest");
    feed.end(Ok(()));
    lp.run().unwrap();
    assert_eq!((taken(&first), first.flow()), (b"half".into(), Flow::Aborted));
    assert_eq!((taken(&second), second.flow()), (b"rest".into(), Flow::Ended));
}

#[test]
fn an_empty_stream_that_has_ended_already_ends_its_destination() {
    let mut lp = Loop::new().unwrap();
    let (feed, from) = Feed::<io::Error>::new(lp.callback_queue(), || {});
    let (sink, to) = Sink::new(lp.callback_queue(), || {});
    feed.end(Ok(()));
    from.pipe(&to);
    lp.run().unwrap();
    assert_eq!(sink.flow(), Flow::Ended);
}
