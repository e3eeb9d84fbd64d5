//! Handing a socket over to another protocol.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::rc::Rc;

use lastcall::{CloseTimeouts, Duplex, Ending, Upgraded};

use super::rig::{Peer, Rig};
use crate::support::client::get;

fn upgrade(rig: &Rig) -> Rc<RefCell<Option<Upgraded>>> {
    let slot = Rc::new(RefCell::new(None));
    let filled = slot.clone();
    rig.take_held().upgrade("chat", move |_, socket| drop(filled.replace(Some(socket))));
    rig.advance(0);
    slot
}

#[test]
fn the_socket_comes_with_its_unread_bytes_and_holds_the_drain() {
    let rig = Rig::new();
    let mut peer = rig.send(get("/say/first") + &get("/hold") + "\r\nearly");
    let mut socket = upgrade(&rig).take().expect("the socket");
    peer.expect(200, "first");
    assert_eq!(peer.response().header("upgrade"), Some("chat"));
    assert_eq!(rig.seen().completed[1], (Some(101), Ending::Answered));

    let mut bytes = [0; 7];
    socket.read_exact(&mut bytes).unwrap();
    socket.write_all(&bytes).unwrap();
    peer.stream.read_exact(&mut bytes).unwrap();
    assert_eq!(&bytes, b"\r\nearly");

    rig.close();
    rig.advance(100_000);
    assert!(socket.drain_signal().is_aborted() && !socket.force_signal().is_aborted());
    assert!(rig.seen().drained.is_none());
    drop(socket);
    assert_eq!(rig.finish(), 0);
}

#[test]
fn an_upgraded_socket_counts_toward_the_limit_on_connections() {
    let rig = Rig::with_limits(|limits| limits.max_connections = 1);
    let _peer = rig.send(get("/hold"));
    let socket = upgrade(&rig).take().expect("the socket");
    let mut waiting = rig.send(get("/say/later"));
    assert!(waiting.is_quiet());
    drop(socket);
    waiting.expect(200, "later");
}

#[test]
fn destroying_the_server_tells_the_socket_to_go() {
    let rig = Rig::new();
    let _peer = rig.send(get("/hold"));
    let socket = upgrade(&rig).take().expect("the socket");
    rig.tell(|server, lp| lp.destroy(server));
    assert!(socket.force_signal().is_aborted());
}

#[test]
fn a_closing_server_and_http_1_0_do_not_upgrade() {
    let rig = Rig::new();
    let old = rig.send(get("/hold").replace("1.1", "1.0"));
    assert!(upgrade(&rig).take().is_none());
    old.expect_last(400, "HTTP/1.1");

    let late = rig.send(get("/hold"));
    rig.close();
    assert!(upgrade(&rig).take().is_none());
    assert!(late.expect_last(503, "shutting down").header("retry-after").is_some());
}

fn duplex(rig: &Rig, early: &str) -> (Peer, Duplex) {
    let mut peer = rig.send(get("/hold") + early);
    let socket = upgrade(rig).take().expect("the socket");
    assert_eq!(peer.response().status, 101);
    (peer, Duplex::new(&mut rig.lp(), socket, CloseTimeouts::default()).unwrap())
}

#[test]
fn a_duplex_piped_to_itself_echoes_every_byte_and_then_closes() {
    let rig = Rig::new();
    let (mut peer, socket) = duplex(&rig, "early ");
    socket.input().pipe(socket.output());
    rig.close();
    peer.send("late").half_close();
    let mut echo = String::new();
    peer.stream.read_to_string(&mut echo).unwrap();
    assert_eq!((&*echo, socket.is_draining()), ("early late", true));
    assert_eq!((rig.finish(), rig.lp().run().unwrap().code()), (0, 0));
}

#[test]
fn input_that_nobody_reads_does_not_destroy_the_last_output_of_a_duplex() {
    let rig = Rig::new();
    let (mut peer, socket) = duplex(&rig, "");
    socket.output().write(vec![7; 8 << 20]).unwrap();
    socket.output().end();
    peer.send("unread");
    let mut output = Vec::new();
    assert_eq!(peer.stream.read_to_end(&mut output).unwrap(), 8 << 20);
    rig.close();
    assert_eq!((rig.finish(), rig.lp().run().unwrap().code()), (0, 0));
}

#[test]
fn a_duplex_that_is_aborted_does_not_look_whole() {
    let rig = Rig::new();
    let (mut peer, socket) = duplex(&rig, "");
    socket.output().abort();
    let error = peer.stream.read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
}
