//! Forwarding when memory or connections are short.

use std::io::Read;
use std::sync::{Arc, RwLock, mpsc};
use std::thread;

use super::Front;
use crate::ext::client::rig::Upstream;
use crate::support::PATIENCE;
use crate::support::client::{Response, get, post};

const MIB: u64 = 1 << 20;

fn held(front: &Front) -> u64 {
    front.ask(|lp, server, _| server.buffered_bytes(lp))
}

#[test]
fn slow_downloads_leave_room_for_other_requests() {
    let upstream = Upstream::start(|peer| {
        if peer.request().starts_with("POST") {
            // Unannounced, the close could meet the next POST, which must not be sent twice.
            peer.send("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
            return;
        }
        peer.send("HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n");
        while peer.send_bytes(&[0; 65536]) {}
    });
    // A queue of 64 KiB for each, and as much on its way out, would be more than all of it.
    let front = Front::with(&upstream.url, |limits, _| limits.max_buffered_bytes = MIB);
    let mut downloads = [(); 16].map(|()| front.connect());
    for download in &mut downloads {
        assert_eq!(Response::read_head(&mut download.send(get("/")).stream).unwrap().status, 200);
    }
    for _ in 0..200 {
        downloads.iter_mut().for_each(|it| it.stream.read_exact(&mut [0; 4096]).unwrap());
        assert!(held(&front) < MIB, "{} bytes are held", held(&front));
        assert_eq!(front.connect().send(post("/", &"x".repeat(8000))).response().status, 200);
    }
}

#[test]
fn an_ordinary_response_that_comes_in_pieces_may_take_the_last_connection() {
    let gate = Arc::new(RwLock::new(()));
    for (head, rest) in [
        ("Content-Length: 2\r\n", "ok"),
        ("Transfer-Encoding: chunked\r\n", "2\r\nok\r\n0\r\n\r\n"),
    ] {
        let (waits, closed_gate) = (gate.clone(), gate.write().unwrap());
        let upstream = Upstream::start(move |peer| {
            peer.answer(&format!("HTTP/1.1 200 OK\r\n{head}\r\n"));
            drop(waits.read());
            peer.send(rest);
        });
        let front = Front::with(&upstream.url, |limits, _| limits.max_connections = 8);
        let begun = [(); 8].map(|()| {
            let mut client = front.connect();
            (Response::read_head(&mut client.send(get("/")).stream).unwrap(), client)
        });
        drop(closed_gate);
        for (head, mut client) in begun {
            let response = head.read_body(&mut client.stream).unwrap();
            assert_eq!((response.status, response.text()), (200, "ok"));
        }
    }
}

#[test]
fn large_heads_count_and_those_that_do_not_fit_never_reach_the_upstream() {
    let gate = Arc::new(RwLock::new(()));
    let (waits, closed_gate) = (gate.clone(), gate.write().unwrap());
    let (events, heard) = mpsc::channel();
    let arrived = events.clone();
    let upstream = Upstream::start(move |peer| {
        if peer.head().contains("Cookie") {
            arrived.send(None).unwrap();
            drop(waits.read());
        }
        peer.send("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
    });
    let front = Front::with(&upstream.url, |limits, _| limits.max_buffered_bytes = 1);
    let large = format!("GET / HTTP/1.1\r\nHost: a\r\nCookie: {}\r\n\r\n", "a".repeat(30_000));
    // Each either reaches the upstream, or is refused.
    let mut clients = Vec::new();
    let refusal = loop {
        assert!(clients.len() < 9, "only eight fit in the 256 KiB that heads may always have");
        let (mut client, answered) = (front.connect(), events.clone());
        client.send(&large);
        clients.push(thread::spawn(move || answered.send(Some(client.response().status)).unwrap()));
        if let Some(status) = heard.recv_timeout(PATIENCE).unwrap() {
            break status;
        }
    };
    let forwarded = clients.len() - 1;
    assert_eq!(refusal, 503);
    assert!(forwarded >= 4 && held(&front) >= forwarded as u64 * 30_000);
    assert_eq!(front.connect().get("/").status, 204);
    drop(closed_gate);
    clients.into_iter().for_each(|client| client.join().unwrap());
    assert_eq!(Vec::from_iter(heard.try_iter()), vec![Some(204); forwarded]);
}
