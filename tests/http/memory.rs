//! One budget for every byte that is held for clients.

use std::cell::RefCell;
use std::io::{self, Read};
use std::rc::Rc;

#[cfg(feature = "sse")]
use lastcall::sse::{Broadcast, BroadcastLimits, Event};
use lastcall::{BodyWriter, CloseReason, Ending, Router, Server, WriteError};

use super::rig::{FLOOD_BYTES, Peer, Rig, Tap, limits, post_head};
use crate::support::client::{Response, get, read_chunk};

const KIB: u64 = 1024;
const MIB: u64 = 1024 * KIB;
/// These two are in the formula of `docs/limits.md`.
const ALLOWANCE: u64 = 256 * KIB;
const PER_CONNECTION: u64 = 8 * KIB;

fn rig(bound: u64, routes: Router) -> Rig {
    let routes = routes.get("/endless", |_, _, res| res.pipe(Tap::default())).get(
        "/mib/{n}",
        |_, req, res| {
            res.bytes(vec![0; req.parse_param::<usize>("n")? << 20]);
            Ok(())
        },
    );
    Rig::start("127.0.0.1:0", limits(|limits| limits.max_buffered_bytes = bound), routes)
}

fn held(rig: &Rig) -> u64 {
    rig.server.buffered_bytes(&rig.lp())
}

fn upload(declared: u64, sent: u64) -> String {
    post_head("/echo", &format!("Content-Length: {declared}")) + &"x".repeat(sent as usize)
}

/// The kernel goes on taking output for a moment after a client has stopped reading.
fn advance_until_cut(rig: &Rig, count: usize) {
    let cut = (Some(200), Ending::Cut(CloseReason::MemoryLimit));
    let began = rig.lp().now();
    while rig.seen().completed.iter().filter(|&&it| it == cut).count() < count {
        rig.advance(250);
        assert!((rig.lp().now() - began).as_secs() < 20, "{:?}", rig.seen().completed);
    }
}

#[test]
fn an_upload_holds_at_most_twice_what_it_has_sent() {
    let rig = rig(64 * MIB, Router::new());
    let (mut peer, mut sent) = (rig.send(upload(8 * MIB, 0)), 0);
    for piece in [1, 1000, 20_000, 20_000, 300_000, 1] {
        peer.send("x".repeat(piece));
        sent += piece as u64;
        rig.until(|| held(&rig) >= sent);
        assert!(held(&rig) <= 2 * sent + KIB, "{} held for {sent}", held(&rig));
    }
    drop(peer);
    rig.until(|| held(&rig) == 0);
}

#[test]
fn every_kind_of_greedy_client_at_once_stays_within_the_bound_and_a_probe_is_answered() {
    let rig = rig(MIB, Router::new());
    let greeds = [
        format!("GET / HTTP/1.1\r\nCookie: {}", "c".repeat(30_000)),
        upload(200_000, 40_000),
        get("/hold") + &get("/say/next").repeat(1000),
        get("/endless"),
    ];
    let mut peers = Vec::new();
    for greed in greeds.iter().cycle().take(120) {
        peers.push(rig.send(greed));
        let bound = MIB + ALLOWANCE + peers.len() as u64 * PER_CONNECTION;
        assert!(held(&rig) <= bound, "{} held for {}", held(&rig), peers.len());
    }
    assert!(held(&rig) >= MIB + ALLOWANCE, "it never filled");
    rig.send(get("/say/alive")).expect(200, "alive");
    rig.send(upload(10_000, 0)).expect_last(503, "buffers");
    rig.send(&greeds[0]).expect_last(503, "buffers");

    peers.clear();
    rig.seen().held.clear();
    rig.until(|| {
        rig.advance(1000);
        rig.connections() == 0
    });
    assert_eq!(held(&rig), 0);
}

#[test]
fn stalled_uploads_give_way_after_a_second_the_largest_first() {
    let rig = rig(100_000, Router::new());
    let [mut small, large] = [20_000, 50_000].map(|sent| rig.send(upload(sent + 1, sent)));
    rig.send(upload(60_000, 0)).expect_last(503, "buffers");
    rig.advance(999);
    assert!(large.is_quiet());
    rig.advance(1);
    assert_eq!(large.expect_last(503, "buffers").header("retry-after"), Some("1"));
    rig.send(upload(60_000, 60_000)).expect(200, "xxx");
    small.send("x").expect(200, "xxx");
}

#[test]
fn an_upload_that_keeps_moving_is_not_closed() {
    let rig = rig(100_000, Router::new());
    let mut steady = rig.send(upload(60_005, 60_000));
    for _ in 0..5 {
        rig.send(upload(60_000, 0)).expect_last(503, "buffers");
        rig.advance(900);
        steady.send("x");
    }
    steady.expect(200, "xxx");
}

#[test]
fn stalled_readers_are_closed_the_largest_first_and_no_more_than_it_takes() {
    let rig = rig(40 * MIB, Router::new());
    let [mut small, large] = ["/mib/16", "/mib/32"].map(|target| rig.send(get(target)));
    advance_until_cut(&rig, 1);
    large.expect_reset();
    rig.advance(5000);
    assert_eq!(small.response().body.len() as u64, 16 * MIB);
}

#[test]
fn a_reader_that_is_closed_for_memory_in_a_drain_counts_as_cut_short() {
    let drain_delay = |rig: &Rig| rig.tell(Server::disable_keep_alive);
    for begin in [drain_delay, Rig::close] {
        let rig = rig(40 * MIB, Router::new());
        let clients = ["/mib/16", "/mib/32"].map(|target| rig.send(get(target)));
        begin(&rig);
        advance_until_cut(&rig, 1);
        rig.close();
        // Which of them was cut depends on when the kernel stopped taking its output.
        drop(clients);
        assert_eq!(rig.finish(), 1);
    }
}

#[test]
fn a_small_body_that_comes_after_its_head_is_taken_while_an_upload_fills_the_budget() {
    let rig = rig(100_000, Router::new());
    let _fills_it = rig.send(upload(100_000, 99_999));
    rig.send(upload(2, 0)).send("hi").expect(200, "hi");
    let chunked = post_head("/echo", "Transfer-Encoding: chunked");
    rig.send(chunked).send("2\r\nhi\r\n0\r\n\r\n").expect(200, "hi");
    rig.send(upload(2049, 0)).expect_last(503, "buffers");
}

#[test]
fn a_built_response_larger_than_the_bound_is_sent_whole_though_its_client_pauses() {
    let rig = rig(1, Router::new());
    let mut peer = rig.send(get("/flood"));
    rig.advance(5000);
    rig.send(get("/say/alive")).expect(200, "alive");
    assert_eq!(peer.response().body.len(), FLOOD_BYTES);
}

#[test]
fn a_download_goes_on_at_the_bound() {
    let rig = rig(1, Router::new().get("/piped", |_, _, res| res.pipe(io::repeat(7).take(MIB))));
    let _fills_it = rig.send(get("/flood"));
    assert!(rig.send(get("/piped")).response().body == vec![7; MIB as usize]);
}

#[test]
fn shared_bytes_count_once() {
    let shared = Rc::new(vec![0; FLOOD_BYTES]);
    let rig =
        rig(64 * MIB, Router::new().get("/shared", move |_, _, res| res.bytes(shared.clone())));
    let peers = [(); 5].map(|()| rig.send(get("/shared")));
    assert_eq!(held(&rig) / MIB, FLOOD_BYTES as u64 / MIB);
    drop(peers);
    rig.until(|| held(&rig) == 0);
}

#[cfg(feature = "sse")]
#[test]
fn a_large_event_is_held_once_and_by_no_subscriber_afterwards() {
    let news = Broadcast::new(BroadcastLimits::default());
    let desk = news.clone();
    let rig =
        rig(64 * MIB, Router::new().get("/news", move |lp, req, res| news.subscribe(lp, req, res)));
    let mut peers = [(); 20].map(|()| rig.send(get("/news")));
    let data = "e".repeat(8 * MIB as usize);
    desk.send(Event::new(&data));
    desk.send(Event::new("after"));
    rig.advance(0);
    assert_eq!(held(&rig) / MIB, 8);
    for peer in &mut peers {
        Response::read_head(&mut peer.stream).unwrap();
        let text = read_until(peer, b"data: after\n\n");
        assert!(text.contains(&format!("data: {data}\n\n")));
    }
    assert!(held(&rig) < 20 * 100, "{} are still held", held(&rig));
}

fn read_until(peer: &mut Peer, end: &[u8]) -> String {
    let mut body = Vec::new();
    while !body.ends_with(end) {
        assert_ne!(read_chunk(&mut peer.stream, &mut body).unwrap(), 0);
    }
    String::from_utf8(body).unwrap()
}

#[test]
fn a_writer_is_full_sooner_at_the_bound_but_keeps_its_word() {
    let writers = Rc::<RefCell<Vec<BodyWriter>>>::default();
    let opened = writers.clone();
    let rig =
        rig(1, Router::new().get("/push", move |_, _, res| opened.borrow_mut().push(res.stream())));
    let _peers = [(); 2].map(|()| rig.send(get("/push")));
    let [first, second] = writers.take().try_into().unwrap();
    first.write([0; 4096]).unwrap();
    assert!(first.is_writable());
    second.write(vec![0; MIB as usize]).unwrap();
    assert_eq!((first.write("promised"), first.write("more")), (Ok(()), Err(WriteError::Full)));
    rig.until(|| held(&rig) < KIB);
}
