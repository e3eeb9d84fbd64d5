//! Request bodies that a handler takes as they arrive.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use lastcall::{BodyReader, Handler, Plan, Router, handler, with_state};

use super::rig::{FLOOD_BYTES, Rig, post_head};
use crate::support::client::{Response, post, read_chunk};

#[derive(Default)]
struct Taken {
    reader: Option<BodyReader>,
    bytes: Vec<u8>,
    ended: Option<Result<(), u16>>,
}

/// `/take` answers with the body once it has ended, and `/mirror` as it comes.
fn rig(plan: Plan) -> (Rig, Rc<RefCell<Taken>>) {
    let taken = Rc::<RefCell<Taken>>::default();
    let take = with_state(&taken, |taken, _, _, res| {
        let (body, data, end) = (res.request_body(), taken.clone(), taken.clone());
        body.on_data(move |_, _, bytes| data.borrow_mut().bytes.extend(bytes));
        body.on_end(move |_, ended| {
            end.borrow_mut().ended = Some(ended.map_err(|error| error.status()));
            res.bytes(&end.borrow().bytes);
        });
        *taken.borrow_mut() = Taken { reader: Some(body), ..Taken::default() };
    });
    let mirror = handler(|_, _, res| {
        let (body, out) = (res.request_body(), res.stream());
        let end = out.clone();
        body.on_data(move |_, _, bytes| out.write(bytes).unwrap());
        body.on_end(move |_, _| end.end());
    });
    let routes = Router::new()
        .route("POST", "/take", take.with_plan(plan.clone()))
        .route("POST", "/mirror", mirror.with_plan(plan.clone()))
        .route("POST", "/no", handler(|_, _, res| res.status(403).text("no")).with_plan(plan));
    (Rig::with_routes(routes), taken)
}

const CHUNKED: &str = "Transfer-Encoding: chunked";

#[test]
fn pieces_come_as_they_arrive_and_the_deadline_waits_for_the_end() {
    let (rig, taken) = rig(Plan::stream());
    let mut peer = rig.send(post_head("/take", CHUNKED) + "3\r\nab");
    assert_eq!(taken.borrow().bytes, b"ab");
    rig.advance(50_000);
    peer.send("c\r\n0\r\n\r\n".to_owned() + &post("/take", "whole") + &post("/take", ""));
    for body in ["abc", "whole", ""] {
        assert_eq!(peer.expect(200, body).text(), body);
    }
}

/// Cut down to 32 bits, each of these lengths would be 3.
#[test]
fn a_length_over_4_gib_is_kept_whole() {
    let declared = post_head("/take", "Content-Length: 4294967299");
    for start in [declared.clone(), post_head("/take", CHUNKED) + "100000003\r\n"] {
        let (rig, taken) = rig(Plan::stream().max_body_bytes(5 << 30));
        let _peer = rig.send(start + "abcdef");
        assert_eq!((&*taken.borrow().bytes, taken.borrow().ended), (&b"abcdef"[..], None));
    }
    let (rig, _) = rig(Plan::stream().max_body_bytes(4 << 30));
    rig.send(declared).expect_last(413, "4294967296 bytes");
}

#[test]
fn a_pause_holds_the_client_back_and_loses_nothing_even_at_eof() {
    let (rig, taken) = rig(Plan::stream().max_body_bytes(u64::MAX));
    let mut peer = rig.send(post_head("/take", CHUNKED) + &format!("{FLOOD_BYTES:x}\r\n"));
    let reader = taken.borrow().reader.clone().unwrap();
    reader.pause();
    let (flood, mut sent) = (vec![7; FLOOD_BYTES], 0);
    while let Ok(count) = peer.socket().write(&flood[sent..]) {
        assert!(sent + count < FLOOD_BYTES, "it never pushed back");
        sent += count;
        rig.advance(0);
    }
    assert_eq!(taken.borrow().bytes, b"");
    reader.resume();
    peer.send(&flood[sent..]);
    rig.until(|| taken.borrow().bytes.len() == FLOOD_BYTES);
    reader.pause();
    peer.send("\r\n0\r\n\r\n").half_close();
    reader.resume();
    assert!(peer.response().body == flood);
}

#[test]
fn the_response_can_flow_while_the_request_does() {
    let (rig, _) = rig(Plan::stream());
    let mut peer = rig.send(post_head("/mirror", "Content-Length: 4\r\nExpect: 100-continue"));
    assert_eq!(peer.response().status, 100);
    // It might end before the request does, and the next request would then be lost.
    assert!(Response::read_head(&mut peer.stream).unwrap().closes());
    let mut body = Vec::new();
    for piece in ["ab", "cd"] {
        assert_eq!(read_chunk(&mut peer.send(piece).stream, &mut body).unwrap(), 2);
    }
    assert_eq!(read_chunk(&mut peer.stream, &mut body).unwrap(), 0);
    assert_eq!(body, b"abcd");
    peer.expect_eof();
}

#[test]
fn a_bad_body_is_refused_or_cuts_the_response_and_the_handler_is_told() {
    for (rest, wait, status) in [("zz", 0, 400), ("9\r\n123456789", 0, 413), ("1\r\n", 60_000, 408)]
    {
        let (rig, taken) = rig(Plan::stream().max_body_bytes(8));
        let refused = rig.send(post_head("/take", CHUNKED) + rest);
        let mut cut = rig.send(post_head("/mirror", CHUNKED));
        let head = Response::read_head(&mut cut.stream).unwrap();
        cut.send(rest);
        rig.advance(wait);
        refused.expect_last(status, "");
        assert_eq!(taken.borrow().ended, Some(Err(status)));
        assert!(head.read_body(&mut cut.stream).is_err(), "{rest:?}");
        drop(cut);
        rig.close();
        assert_eq!(rig.finish(), 0);
    }
}

#[test]
fn eof_in_mid_body_is_an_error_and_an_early_answer_is_the_last() {
    let (rig, taken) = rig(Plan::stream());
    let mut peer = rig.send(post_head("/take", "Content-Length: 9") + "half");
    peer.half_close();
    peer.expect_last(400, "middle of a request");
    assert_eq!(taken.borrow().ended, Some(Err(400)));
    let asks_first = post_head("/no", "Content-Length: 9\r\nExpect: 100-continue");
    rig.send(asks_first).expect_last(403, "no");
    rig.send(post("/no", "")).expect(403, "no");
}

#[test]
fn a_drain_finishes_an_upload() {
    let (rig, _) = rig(Plan::stream());
    let mut peer = rig.send(post_head("/take", "Content-Length: 4") + "ab");
    rig.close();
    rig.advance(1_000);
    peer.send("cd");
    peer.expect_last(200, "abcd");
    assert_eq!(rig.finish(), 0);
}

#[test]
fn a_route_that_buffers_has_no_stream() {
    let (rig, taken) = rig(Plan::buffer());
    rig.send(post("/take", "hi")).response();
    assert_eq!(taken.borrow().ended, Some(Err(500)));
}
