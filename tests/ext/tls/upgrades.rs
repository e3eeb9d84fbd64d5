//! Other protocols inside TLS.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::rc::Rc;

use super::site::Site;
use crate::support::client::get;

#[test]
#[ignore = "needs openssl"]
fn an_upgraded_socket_that_is_full_still_sends_all_and_then_close_notify() {
    let (site, slot) = (Site::new(), Rc::new(RefCell::new(None)));
    let (mut client, filled) = (site.connect(), slot.clone());
    client.send(get("/hold") + "early");
    site.rig.take_held().upgrade("chat", move |_, socket| drop(filled.replace(Some(socket))));
    assert_eq!(client.response().status, 101);
    let (mut socket, mut early) = (slot.take().expect("the socket"), [0; 5]);
    socket.read_exact(&mut early).unwrap();
    assert_eq!(&early, b"early");

    let written: usize = std::iter::from_fn(|| socket.write(&[7; 50_000]).ok()).sum();
    assert!(site.buffered_bytes() > 0, "TLS holds nothing");
    socket.shutdown_write().unwrap();
    let (mut received, mut buffer) = (0, [0; 4096]);
    while let count @ 1.. = client.0.read(&mut buffer).expect("close_notify") {
        received += count;
        assert!(socket.flush().err().is_none_or(|it| it.kind() == io::ErrorKind::WouldBlock));
    }
    assert_eq!((received, site.buffered_bytes()), (written, 0));
}

#[cfg(feature = "websocket")]
#[test]
#[ignore = "needs openssl"]
fn a_websocket_echoes_and_is_told_of_a_drain_behind_all_its_messages() {
    use lastcall::websocket::{Endpoint, Event, WebSocketLimits};

    const OPENING: &str = "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
        Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
    let endpoint = Endpoint::new(WebSocketLimits::default());
    let routes = lastcall::Router::new().get("/", move |_, req, res| {
        endpoint.accept(req, res, |_, socket, event| {
            if let Event::Message(message) = event {
                socket.send(message).unwrap();
            }
        });
    });
    let site = Site::start(|_| {}, routes);
    let mut client = site.connect();
    assert_eq!(client.send(OPENING).response().status, 101);

    // Each is longer than a record, and its mask is zero.
    let frame = |head: &[u8]| [head, &[9; 40_000]].concat();
    (0..3).for_each(|_| _ = client.send(frame(&[0x82, 0xfe, 0x9c, 0x40, 0, 0, 0, 0])));
    let mut echo = vec![0; 40_004];
    for _ in 0..3 {
        client.0.read_exact(&mut echo).unwrap();
        assert!(echo == frame(&[0x82, 0x7e, 0x9c, 0x40]));
    }
    site.rig.close();
    client.0.read_exact(&mut echo[..31]).unwrap();
    assert_eq!(echo[..4], [0x88, 29, 0x03, 0xe9]);
    client.send([0x88, 0x82, 0, 0, 0, 0, 0x03, 0xe9]);
    client.expect_close_notify();
    assert_eq!(site.rig.finish(), 0);
}
