//! UDP. The server is `sockets-app`, and `net` has the tests of a hot restart and of a supervisor.

use std::cell::Cell;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::rc::Rc;

use lastcall::{Loop, dgram};

use super::net::App;
use crate::support::{PATIENCE, assert_has, uninterrupted};

fn sender(to: SocketAddr) -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.connect((Ipv4Addr::LOCALHOST, to.port())).unwrap();
    socket
}

fn pid_from(socket: &UdpSocket) -> u32 {
    let mut answer = [0; 16];
    let size = uninterrupted(|| socket.recv(&mut answer)).unwrap();
    std::str::from_utf8(&answer[..size]).unwrap().parse().unwrap()
}

pub fn ask_pid(address: SocketAddr) -> u32 {
    let socket = sender(address);
    socket.send(b"pid").unwrap();
    pid_from(&socket)
}

#[test]
fn an_empty_datagram_and_the_largest_arrive_whole() {
    let mut app = App::start(&[]);
    for size in [0, 65_507] {
        sender(app.udp).send(&vec![b'x'; size]).unwrap();
        app.log.wait_for(&format!("of {size} bytes"));
    }
    app.stop();
}

#[test]
fn a_shutdown_delivers_and_can_answer_those_that_are_queued() {
    for address in ["0", ":0"] {
        let app = App::start(&[("UDP", address)]);
        let socket = sender(app.udp);
        app.log.signal_with("TERM", || {
            (0..200).for_each(|_| _ = socket.send(b"reading").unwrap());
            socket.send(b"pid").unwrap();
        });
        assert_eq!(pid_from(&socket), app.log.id());
        assert_eq!(app.expect_clean_exit().matches("datagram reading").count(), 200);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn once_it_closes_a_sender_is_refused_though_the_queue_is_still_being_read() {
    let (mut lp, heard) = (Loop::new().unwrap(), Rc::new(Cell::new(0)));
    let count = heard.clone();
    let socket = dgram::Socket::bind(&mut lp, "0", move |_, _, _, _| count.set(count.get() + 1));
    let socket = socket.unwrap();
    let sender = sender(socket.local_addr());
    (0..200).for_each(|_| _ = sender.send(b"reading").unwrap());
    socket.close(|_| {});
    let in_one_turn = heard.clone();
    lp.set_immediate(move |lp| {
        assert_eq!(in_one_turn.get(), 64);
        lp.set_immediate(move |_| {
            sender.send(b"late").unwrap();
            let refusal = uninterrupted(|| sender.recv(&mut [0])).unwrap_err();
            assert_eq!(refusal.kind(), std::io::ErrorKind::ConnectionRefused);
        });
    });
    assert_eq!((lp.run().unwrap().code(), heard.get()), (0, 200));
}

#[test]
fn a_bad_address_is_named() {
    let mut lp = Loop::new().unwrap();
    for (address, cause) in [("0,0", "takes one address"), ("unix:/tmp/a", "needs an IP address")] {
        let error = dgram::Socket::bind(&mut lp, address, |_, _, _, _| {}).unwrap_err();
        assert_has(&error.to_string(), cause);
    }
}
