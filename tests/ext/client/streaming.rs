//! Calls whose bodies pass piece by piece.

use std::cell::RefCell;
use std::rc::Rc;

use lastcall::client::ClientErrorKind::{
    self, Aborted, InvalidRequest, ResponseTimeout, Truncated,
};
use lastcall::client::{Call, CallListener, ClientError, RequestBuilder, Response};
use lastcall::{AbortReason, Loop, WriteError};

use super::rig::{OK, Rig, Upstream};
use crate::support::{ms, turn_until};

#[derive(Default)]
struct Heard {
    body: Vec<u8>,
    times_writable: usize,
    end: Option<Result<(), ClientErrorKind>>,
}

struct Listener(Rc<RefCell<Heard>>);

impl CallListener for Listener {
    fn on_response(&mut self, lp: &mut Loop, call: &Call, response: Response) {
        self.on_data(lp, call, response.body());
    }

    fn on_data(&mut self, _: &mut Loop, _: &Call, data: &[u8]) {
        self.0.borrow_mut().body.extend(data);
    }

    fn on_writable(&mut self, _: &mut Loop, _: &Call) {
        self.0.borrow_mut().times_writable += 1;
    }

    fn on_end(self: Box<Self>, _: &mut Loop, result: Result<(), ClientError>) {
        self.0.borrow_mut().end = Some(result.map_err(|error| error.kind()));
    }
}

fn stream(lp: &mut Loop, request: RequestBuilder) -> (Call, Rc<RefCell<Heard>>) {
    let heard = Rc::new(RefCell::default());
    (request.stream(lp, Listener(heard.clone())), heard)
}

#[test]
fn pieces_pass_both_ways_before_either_body_has_ended_and_have_no_size_limit() {
    let upstream = Upstream::start(|peer| {
        peer.head();
        peer.send("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nab");
        (peer.bytes(12), peer.send("cd"), peer.answer(OK)).0
    });
    let mut rig = Rig::with(|limits| limits.max_body_bytes = 2);
    let (call, heard) = stream(&mut rig.lp, rig.client.post(&upstream.url).streamed_body(None));
    turn_until(&mut rig.lp, |_| heard.borrow().body == b"ab");
    assert_eq!([call.write(""), call.write("hi")], [Ok(()); 2]);
    call.end();
    assert_eq!(call.write("late"), Err(WriteError::Closed));
    rig.lp.run().unwrap();
    assert_eq!((&*heard.borrow().body, heard.borrow().end), (&b"abcd"[..], Some(Ok(()))));
    rig.get(&upstream.url).unwrap();
    assert_eq!(upstream.finished(), b"2\r\nhi\r\n0\r\n\r\n");
}

#[test]
fn a_write_is_refused_when_too_much_waits_or_the_length_is_passed() {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let mut rig = Rig::new();
    let request = rig.client.post(&upstream.url).streamed_body(Some(300_001));
    let (call, heard) = stream(&mut rig.lp, request);
    call.write([b'x'; 300_000]).unwrap();
    assert_eq!(call.write("x"), Err(WriteError::Full));
    turn_until(&mut rig.lp, |_| heard.borrow().times_writable == 1);
    assert_eq!([call.write("xx"), call.write("x")], [Err(WriteError::Closed), Ok(())]);
    rig.lp.run().unwrap();
    assert_eq!(heard.borrow().end, Some(Ok(())));
}

#[test]
fn a_paused_call_hears_nothing_and_misses_nothing() {
    let upstream =
        Upstream::start(|peer| peer.answer("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nab"));
    let mut rig = Rig::new();
    let (call, heard) = stream(&mut rig.lp, rig.client.get(&upstream.url));
    call.pause();
    rig.lp.run_for(ms(100)).unwrap();
    assert!(heard.borrow().body.is_empty());
    call.resume();
    rig.lp.run().unwrap();
    assert_eq!((&*heard.borrow().body, heard.borrow().end), (&b"ab"[..], Some(Err(Truncated))));
}

#[test]
fn an_abort_a_short_body_and_silence_each_end_the_call() {
    let upstream = Upstream::start(|peer| peer.expect_close());
    let cancelled = Aborted(AbortReason::Cancelled);
    let cases: [(fn(&Call), _); 3] =
        [(Call::abort, cancelled), (Call::end, cancelled), (|_| {}, ResponseTimeout)];
    for (act, kind) in cases {
        let mut rig = Rig::new();
        let request = rig.client.post(&upstream.url).streamed_body(Some(1)).silence_timeout(ms(50));
        let (call, heard) = stream(&mut rig.lp, request);
        act(&call);
        rig.lp.run().unwrap();
        assert_eq!(heard.borrow().end, Some(Err(kind)));
    }
}

#[test]
fn send_refuses_what_only_a_stream_can_do() {
    let mut rig = Rig::new();
    let request = || rig.client.post("http://127.0.0.1:1");
    for outcome in rig.send_all([request().streamed_body(None), request().upgrade("chat")]) {
        assert_eq!(outcome.unwrap_err().kind(), InvalidRequest);
    }
}
