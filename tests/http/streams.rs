//! Bodies that are produced as the client reads, and back-pressure in both directions.

use std::io::{self, Cursor, ErrorKind, Read, Write};

use lastcall::{CloseReason, Ending, Responder, Router, with_state};

use super::rig::{FLOOD_BYTES, Peer, Rig, Tap, would_block};
use crate::support::client::{Response, get};

/// The size of the pieces that the server takes from a reader.
const PIECE: usize = 128 * 1024;

fn numbered(length: usize) -> Cursor<Vec<u8>> {
    Cursor::new((0..length).map(|at| (at % 251) as u8).collect())
}

struct Failing(fn() -> io::Error);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self.0())
    }
}

#[test]
fn pipe_sends_chunks_and_pipe_exact_no_more_than_its_length() {
    let rig = Rig::new();
    let mut peer = rig.connect();
    for length in [0, 1, PIECE - 1, PIECE, PIECE + 1, 9 * PIECE] {
        peer.send(get("/hold").repeat(2));
        rig.take_held().pipe(numbered(length));
        let chunked = peer.response();
        rig.take_held().pipe_exact(length as u64, numbered(length + 7));
        let sized = peer.response();
        assert_eq!(chunked.header("transfer-encoding"), Some("chunked"));
        assert_eq!(sized.header("content-length"), Some(&*length.to_string()));
        assert!([chunked, sized].iter().all(|got| got.body == *numbered(length).get_ref()));
        assert!(peer.is_quiet());
    }
}

#[test]
fn pieces_of_any_size_are_sent_in_order_up_to_the_length_and_before_the_next_response() {
    let rig = Rig::new();
    let pieces =
        [3, 0, PIECE, 5, 9 * PIECE].map(|size| std::rc::Rc::new(numbered(size).into_inner()));
    let whole: Vec<u8> = pieces.iter().flat_map(|piece| piece.iter().copied()).collect();
    for length in [0, 2, PIECE + 3, whole.len() - 7, whole.len()] {
        let mut peer = rig.send(get("/hold") + &get("/say/behind"));
        rig.take_held().pipe_pieces(length as u64, pieces.clone().into_iter());
        assert!(peer.response().body == whole[..length]);
        assert_eq!(peer.response().text(), "behind");
    }
}

#[test]
fn a_body_whose_reader_fails_never_looks_complete() {
    fn failing(error: fn() -> io::Error) -> impl Read {
        numbered(PIECE + 1).chain(Failing(error))
    }
    type Answer = fn(Responder);
    let cases: [(_, Answer, _); 6] = [
        ("1.1", |res| res.pipe_pieces(9, std::iter::empty()), ErrorKind::UnexpectedEof),
        ("1.1", |res| res.pipe(failing(|| ErrorKind::Other.into())), ErrorKind::UnexpectedEof),
        ("1.1", |res| res.pipe(failing(|| panic!("on purpose"))), ErrorKind::UnexpectedEof),
        ("1.1", |res| res.pipe_exact(9, numbered(8)), ErrorKind::UnexpectedEof),
        ("1.0", |res| res.pipe_exact(9, numbered(8)), ErrorKind::UnexpectedEof),
        ("1.0", |res| res.pipe(failing(|| ErrorKind::Other.into())), ErrorKind::ConnectionReset),
    ];
    for (version, answer, end) in cases {
        let rig = Rig::new();
        rig.lp().on_fatal(|_, _| {});
        let mut peer = rig.send(get("/hold").replace("1.1", version) + &get("/say/behind"));
        answer(rig.take_held());
        assert_eq!(Response::read(&mut peer.stream).err().map(|error| error.kind()), Some(end));
        assert_eq!(rig.seen().completed, [(Some(200), Ending::Cut(CloseReason::BodyFailed))]);
    }
}

#[test]
fn a_reader_is_read_only_as_the_client_reads_and_dropped_when_it_leaves() {
    let (rig, tap) = (Rig::new(), Tap::default());
    let mut peer = rig.send(get("/hold"));
    rig.take_held().pipe(tap.clone());
    rig.advance(0);
    let ahead = tap.0.get();
    assert!((1..FLOOD_BYTES).contains(&ahead), "{ahead}");
    rig.connect().send(get("/say/others")).expect(200, "others");

    io::copy(&mut (&mut peer.stream).take(2 * ahead as u64), &mut io::sink()).unwrap();
    assert!(tap.0.get() > ahead);
    drop(peer);
    rig.until(|| std::rc::Rc::strong_count(&tap.0) == 1);
    assert_eq!(rig.seen().completed[1], (Some(200), Ending::Cut(CloseReason::SocketError)));
}

#[test]
fn a_client_that_does_not_read_has_no_more_of_its_requests_run() {
    const SIZE: usize = 16 * 1024;
    const COUNT: usize = FLOOD_BYTES / SIZE;
    let page = with_state(&vec![0; SIZE], |page, _, _, res| res.bytes(page));
    let rig = Rig::with_routes(Router::new().route("GET", "/", page));
    let mut peer = rig.send(get("/").repeat(COUNT));
    assert!((1..COUNT).contains(&rig.seen().ran.len()));
    (0..COUNT).for_each(|_| assert_eq!(peer.response().body.len(), SIZE));
}

/// Writes `request` over and over until the server stops taking it. Returns how many went whole.
fn send_until_held_back(rig: &Rig, peer: &Peer, request: &[u8]) -> usize {
    let mut sent = 0;
    loop {
        let written = peer.socket().write(&request[sent % request.len()..]);
        if would_block(&written) {
            return sent / request.len();
        }
        sent += written.unwrap();
        assert!(sent < FLOOD_BYTES, "the server never stopped reading");
        rig.advance(0);
    }
}

#[test]
fn input_behind_a_running_request_is_held_back_and_not_lost() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/hold"));
    let request = get(&format!("/say/hi?{}", "x".repeat(20_000)));
    let count = send_until_held_back(&rig, &peer, request.as_bytes());
    rig.take_held().text("first");
    peer.expect(200, "first");
    (0..count).for_each(|_| drop(peer.expect(200, "hi")));
}
