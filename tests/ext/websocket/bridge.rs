//! A socket joined to a real terminal.

use std::cell::Cell;
use std::fs::File;
use std::io::{Read, Write};

use lastcall::websocket::{Endpoint, WebSocketLimits};
use lastcall::{AbortController, AbortReason, Router, fd};

use super::frames::*;
use crate::http::rig::{FLOOD_BYTES, Peer, Rig};
use crate::support::pty::Pty;

/// The client, and the far end of the cable.
fn bridged() -> (Rig, Peer, File) {
    let (Pty { port, device }, mut limits) = (Pty::open(), WebSocketLimits::default());
    limits.max_queued_bytes = 256 * 1024;
    let (endpoint, port) = (Endpoint::new(limits), Cell::new(Some(port)));
    let rig = Rig::with_routes(Router::new().get("/", move |lp, req, res| {
        endpoint.bridge(req, res, fd::duplex(lp, port.take().unwrap()).unwrap());
    }));
    let mut peer = rig.send(opening("/"));
    assert_eq!(peer.response().status, 101);
    (rig, peer, device)
}

/// Writes `block` again and again until `to` stays full. Returns how many bytes it took.
fn fill(rig: &Rig, mut to: impl Write, block: &[u8]) -> usize {
    let (mut sent, mut refusals) = (0, 0);
    while refusals < 200 {
        match to.write(&block[sent % block.len()..]) {
            Ok(count) => (sent, refusals) = (sent + count, 0),
            Err(_) => refusals += 1,
        }
        assert!(sent < FLOOD_BYTES, "nothing pushes back");
        rig.advance(0);
        std::thread::yield_now();
    }
    assert!(rig.server.buffered_bytes(&rig.lp()) < 1 << 20);
    sent
}

fn pattern() -> Vec<u8> {
    (0..251 * 40).map(|n| (n % 251) as u8).collect()
}

fn is_pattern(bytes: &[u8]) -> bool {
    bytes.iter().enumerate().all(|(n, &byte)| usize::from(byte) == n % 251)
}

#[test]
fn a_slow_device_stops_the_client_and_loses_nothing() {
    let (rig, peer, mut device) = bridged();
    let message = frame(BINARY, pattern());
    let whole = fill(&rig, peer.socket(), &message) / message.len() * pattern().len();
    let mut received = Vec::new();
    rig.until(|| {
        let _ = device.read_to_end(&mut received);
        received.len() >= whole
    });
    assert!(received.len() == whole && is_pattern(&received));
}

#[test]
fn a_slow_client_stops_the_device_and_loses_nothing() {
    let (rig, mut peer, device) = bridged();
    let (sent, mut received) = (fill(&rig, &device, &pattern()), Vec::new());
    while received.len() < sent {
        let (kind, payload) = read_frame(&mut peer.stream);
        assert_eq!(kind, BINARY);
        received.extend(payload);
    }
    assert!(is_pattern(&received));
}

#[test]
fn an_unplugged_device_closes_the_socket() {
    let (_rig, mut peer, device) = bridged();
    drop(device);
    assert_eq!(read_frame(&mut peer.stream).0, CLOSE);
}

#[test]
fn a_drain_writes_the_last_message_and_leaves_nothing_on_the_loop() {
    let (rig, mut peer, mut device) = bridged();
    rig.close();
    expect_close(&mut peer.stream, 1001);
    peer.send([frame(TEXT, "bye"), close(1001, "")].concat());
    peer.expect_eof();
    assert_eq!((rig.finish(), rig.lp().run().unwrap().code()), (0, 0));
    let mut received = Vec::new();
    rig.until(|| {
        let _ = device.read_to_end(&mut received);
        received == b"bye"
    });
}

#[test]
fn after_the_close_a_slow_device_is_waited_for_and_a_stuck_one_is_let_go() {
    let (rig, mut peer, mut device) = bridged();
    peer.send([frame(BINARY, vec![0; 500_000]), close(1000, "")].concat());
    expect_close(&mut peer.stream, 1000);
    peer.expect_eof();
    rig.close();
    for _ in 0..3 {
        // More than a terminal holds, so some of it has just been written.
        let mut taken = 0;
        rig.until(|| {
            taken += device.read(&mut [0; 4096]).unwrap_or(0);
            taken > 100_000
        });
        rig.advance(30_000);
        assert_eq!(rig.lp().active_handles().len(), 1);
    }
    rig.until(|| {
        rig.advance(30_000);
        rig.lp().active_handles().is_empty()
    });
}

#[test]
fn after_its_signal_nothing_passes_though_the_client_ignores_the_close() {
    let (Pty { port, mut device }, endpoint) = (Pty::open(), Endpoint::new(Default::default()));
    let (port, login) = (Cell::new(Some(port)), std::rc::Rc::new(Cell::new(None)));
    let made = login.clone();
    let rig = Rig::with_routes(Router::new().get("/", move |lp, req, res| {
        let (login, port) = (AbortController::new(lp), fd::duplex(lp, port.take().unwrap()));
        endpoint.bridge_until(req, res, port.unwrap(), &login.signal());
        made.set(Some(login));
    }));
    let mut peer = rig.send(opening("/"));
    assert_eq!(peer.response().status, 101);
    peer.send(frame(TEXT, "before"));
    rig.until(|| device.read(&mut [0; 16]).is_ok_and(|count| count == "before".len()));

    login.take().unwrap().abort(AbortReason::Cancelled);
    expect_close(&mut peer.stream, 1008);
    device.write_all(b"secret").unwrap();
    peer.send([frame(TEXT, "after"), close(1008, "")].concat());
    peer.expect_eof();
    rig.close();
    rig.finish();
    assert_eq!(device.read(&mut [0; 16]).unwrap_or(0), 0);
}
