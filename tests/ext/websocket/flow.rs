//! Messages, back-pressure, fairness and pings.

use std::cell::Cell;
use std::io::Write;
use std::net::TcpStream;
use std::rc::Rc;
use std::thread::sleep;

use lastcall::websocket::{Endpoint, Event, SendError, WebSocket, WebSocketLimits};
use lastcall::{Limits, Listener, Loop, Router, Server};

use super::frames::*;
use super::site::{BLOCK_BYTES, Site, expect_blocks};
use crate::support::{PATIENCE, ms};

#[test]
fn messages_come_whole_however_they_are_cut() {
    let site = Site::new();
    let (mut peer, _) = site.open();
    let (start, end) = "Zoë".as_bytes().split_at(3);
    for byte in [frame(FIRST_TEXT, start), frame(PING, "between"), frame(LAST, end)].concat() {
        peer.send([byte]);
    }
    expect_frame(&mut peer.stream, PONG, "between");
    expect_frame(&mut peer.stream, TEXT, "Zoë");
    for length in [0, 125, 126, 65_535, 65_536, 1 << 20] {
        let bytes: Vec<u8> = (0..length).map(|at| (at % 251) as u8).collect();
        expect_frame(&mut peer.send(frame(BINARY, &bytes)).stream, BINARY, &bytes);
    }
}

#[test]
fn frames_of_every_short_length_come_whole_wherever_a_read_ends() {
    let site = Site::new();
    let (mut peer, _) = site.open();
    let payloads = [0, 1, 2, 3, 4, 5, 9, 126].map(|length| Vec::from_iter(0..length));
    let wire = payloads.iter().flat_map(|it| frame(BINARY, it)).collect::<Vec<_>>();
    for at in 1..wire.len() {
        peer.send(&wire[..at]).send(&wire[at..]);
        payloads.iter().for_each(|it| expect_frame(&mut peer.stream, BINARY, it));
    }
}

#[test]
fn a_busy_client_does_not_keep_another_waiting() {
    let site = Site::new();
    let [(mut busy, _), (mut quiet, _)] = [site.open(), site.open()];
    busy.socket().write_all(&frame(TEXT, "busy").repeat(1000)).unwrap();
    quiet.send(frame(TEXT, "quiet"));
    (0..1000).for_each(|_| expect_frame(&mut busy.stream, TEXT, "busy"));
    let place = site.events().iter().position(|event| event == "quiet");
    assert!(place.is_some_and(|place| place < 500), "{place:?}");
}

#[test]
fn a_congested_socket_reads_nothing_until_its_client_catches_up() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    let sent = site.pile_up(&socket, |socket| socket.queued_bytes() > 3 << 20);
    peer.send(frame(TEXT, "held"));
    assert!(socket.is_congested() && site.events().is_empty());
    expect_blocks(&mut peer, 0..sent);
    expect_frame(&mut peer.stream, TEXT, "held");
    let mut events = site.events();
    events.sort();
    assert_eq!(events, ["Writable", "held"]);
}

#[test]
fn a_reader_too_far_behind_gets_every_accepted_message_and_then_1008() {
    let site = Site::with_limits(|limits| limits.max_queued_bytes = 4 * BLOCK_BYTES as u64);
    let (mut peer, socket) = site.open();
    assert_eq!(socket.send(&vec![0; 5 * BLOCK_BYTES][..]), Err(SendError::TooLarge));
    let sent = site.pile_up(&socket, |socket| !socket.is_open());
    assert!(socket.queued_bytes() < 4 * BLOCK_BYTES as u64 + 100);
    assert_eq!(socket.send("more"), Err(SendError::Closed));
    expect_blocks(&mut peer, 0..sent);
    assert_eq!(expect_close(&mut peer.stream, 1008), "the client reads too slowly");
}

#[test]
fn a_client_that_answers_pings_stays_and_a_silent_one_is_closed() {
    let site = Site::with_limits(|limits| limits.ping_timeout = ms(5000));
    let (mut peer, _) = site.open();
    for answer in [frame(PONG, ""), frame(PONG, "unasked"), vec![]] {
        site.rig.advance(19_999);
        assert!(peer.is_quiet());
        site.rig.advance(1);
        expect_frame(&mut peer.stream, PING, "");
        peer.send(answer);
    }
    site.rig.advance(4999);
    assert!(site.events().is_empty());
    site.rig.advance(1);
    assert_eq!(site.events(), ["closed 1011"]);
    assert_eq!(expect_close(&mut peer.stream, 1011), "no answer to a ping");
    peer.expect_eof();
}

#[test]
fn output_that_a_hung_clients_kernel_takes_is_no_answer_to_a_ping() {
    let site = Site::new();
    let (_peer, socket) = site.open();
    let seconds = (0..100).take_while(|_| {
        site.rig.advance(1000);
        socket.send("news").is_ok()
    });
    // The second timeout is for output from before the ping that was acknowledged after it.
    assert!([39, 59].contains(&seconds.count()));
}

#[test]
fn a_slow_reader_is_not_taken_for_a_dead_one_until_it_stops() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    site.pile_up(&socket, WebSocket::is_congested);
    for _ in 0..6 {
        site.rig.advance(15_000);
        let queued = socket.queued_bytes();
        while socket.queued_bytes() >= queued {
            read_frame(&mut peer.stream);
            site.rig.advance(0);
        }
        site.pile_up(&socket, WebSocket::is_congested);
        assert!(socket.is_open());
    }
    site.rig.until(|| {
        site.rig.advance(20_000);
        site.endpoint.connections() == 0
    });
    assert_eq!(site.events().last().unwrap(), "closed 1011");
    assert_eq!(socket.queued_bytes(), 0);
}

#[test]
fn pings_can_be_turned_off() {
    let site = Site::with_limits(|limits| limits.ping_interval = None);
    let (peer, socket) = site.open();
    site.rig.advance(3_600_000);
    assert!(peer.is_quiet() && socket.is_open());
}

#[test]
fn a_ping_sent_after_a_long_callback_gets_its_whole_timeout() {
    let mut limits = WebSocketLimits::default();
    (limits.ping_interval, limits.ping_timeout) = (Some(ms(1)), ms(100));
    let (mut lp, endpoint) = (Loop::new().unwrap(), Endpoint::new(limits));
    let busy_until = Rc::new(Cell::new(lp.now()));
    let noted = busy_until.clone();
    let routes = Router::new().get("/", move |_, req, res| {
        let busy_until = noted.clone();
        endpoint.accept(req, res, move |lp, _, event| match event {
            Event::Closed(_) => lp.stop(),
            // The first makes a ping due, and the second holds it up.
            _ => {
                sleep(ms(150));
                busy_until.set(lp.now());
            }
        });
    });
    let listeners = Listener::bind("127.0.0.1:0").unwrap();
    let server = Server::start(&mut lp, listeners, Limits::default(), routes).unwrap();
    let mut client = TcpStream::connect(server.local_addrs(&lp)[0]).unwrap();
    client.write_all(&[opening("/").into_bytes(), frame(TEXT, "slow")].concat()).unwrap();
    lp.run_for(PATIENCE).unwrap();
    assert!((ms(100)..PATIENCE / 2).contains(&(lp.now() - busy_until.get())));
}
