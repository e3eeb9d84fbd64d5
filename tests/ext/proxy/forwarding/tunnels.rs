//! Upgrades.

use std::io::{Read, Write};
use std::net::Shutdown;

use super::bodies::{assert_holds_little, fill};
use super::{Closing, Front, meeting};
use crate::ext::client::rig::{OK, Peer, Upstream};
use crate::support::assert_has;
use crate::support::client::Client;

const GOING_AWAY: &[u8] = b"\x88\x02\x03\xe9";

fn asking(protocol: &str) -> String {
    format!(
        "GET / HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\nUpgrade: {protocol}\r\n\r\n"
    )
}

fn switch(peer: &mut Peer, protocol: &str, first: &[u8]) {
    assert_has(&peer.head(), &format!("Connection: Upgrade\r\nUpgrade: {protocol}\r\n"));
    let head =
        format!("HTTP/1.1 101 \r\nConnection: upgrade\r\nUpgrade: {protocol}\r\nKey: k\r\n\r\n");
    peer.send_bytes(&[head.as_bytes(), first].concat());
}

fn open(front: &Front, protocol: &str, first: &str) -> Client {
    let mut client = front.connect();
    let response = client.send(asking(protocol) + first).response();
    assert_eq!((response.status, response.header("key")), (101, Some("k")));
    assert_eq!(response.header("upgrade"), Some(protocol));
    client
}

fn expect(from: &mut impl Read, bytes: &[u8]) {
    let mut read = vec![0; bytes.len()];
    from.read_exact(&mut read).unwrap();
    assert!(read == bytes, "{:?}", &read[..read.len().min(20)]);
}

#[test]
fn bytes_pass_both_ways_from_the_first_and_so_does_a_half_close() {
    let upstream = Upstream::start(|peer| {
        switch(peer, "chat", b"hello ");
        let heard = peer.rest();
        peer.send_bytes(&heard);
    });
    let front = Front::new(&upstream.url);
    let mut client = open(&front, "chat", "early ");
    client.send("late").stream.get_ref().shutdown(Shutdown::Write).unwrap();
    expect(&mut client.stream, b"hello early late");
    client.expect_eof();
}

#[test]
fn each_side_holds_the_other_back() {
    let bytes = || Vec::from_iter(0..251).repeat(200_000);
    let (meet_test, meet_script) = meeting();
    let upstream = Upstream::start(move |peer| {
        switch(peer, "chat", b"");
        let all = bytes();
        let rest = fill(peer.socket(), &all);
        meet_test();
        meet_test();
        (peer.bytes(all.len()) == all, peer.send_bytes(rest))
    });
    let (front, all) = (Front::new(&upstream.url), bytes());
    let mut client = open(&front, "chat", "");
    let rest = fill(client.stream.get_mut(), &all);
    meet_script();
    assert_holds_little(&front);
    meet_script();
    expect(&mut client.send(rest).stream, &all);
    client.expect_eof();
    assert_eq!(upstream.finished(), (true, true));
}

#[test]
fn an_upgrade_can_be_declined_and_one_to_http_2_is_not_asked_for() {
    let upstream = Upstream::start(|peer| [(); 2].map(|()| peer.answer(OK).contains("Upgrade")));
    let front = Front::new(&upstream.url);
    let mut client = front.connect();
    for protocol in ["websocket", "H2C"] {
        assert_eq!(client.send(asking(protocol)).response().text(), "ok");
    }
    assert_eq!(upstream.finished(), [true, false]);
}

#[test]
fn a_websocket_is_closed_between_two_messages_and_the_upstream_hears_the_reply() {
    const REPLY: &[u8] = b"\x88\x82\0\0\0\0\x03\xe9";
    for what in [Closing::Server, Closing::Proxy] {
        let (may_go_on, let_go_on) = meeting();
        let upstream = Upstream::start(move |peer| {
            switch(peer, "websocket", b"\x01\x02ab");
            may_go_on();
            peer.send_bytes(b"\x80\x02cd\x81\x04late");
            peer.rest()
        });
        let front = Front::new(&upstream.url);
        let mut client = open(&front, "websocket", "");
        expect(&mut client.stream, b"\x01\x02ab");
        let has_closed = front.close(what);
        let_go_on();
        expect(&mut client.stream, &[b"\x80\x02cd", GOING_AWAY].concat());
        client.send(REPLY);
        client.expect_eof();
        has_closed();
        assert_eq!(upstream.finished(), REPLY);
    }
}

#[test]
fn a_message_that_is_arriving_is_waited_for() {
    const HALVES: [&[u8]; 2] = [b"\x01\x82\0\0\0\0ab", b"\x80\x82\0\0\0\0cd"];
    for what in [Closing::Server, Closing::Proxy] {
        let (meet_test, meet_script) = meeting();
        let upstream = Upstream::start(move |peer| {
            switch(peer, "websocket", b"");
            let first = peer.bytes(HALVES[0].len());
            meet_test();
            meet_test();
            peer.send_bytes(b"\x81\x02hi");
            [first, peer.rest()]
        });
        let front = Front::new(&upstream.url);
        let mut client = open(&front, "websocket", "");
        client.send(HALVES[0]);
        meet_script();
        let has_closed = front.close(what);
        meet_script();
        expect(&mut client.stream, b"\x81\x02hi");
        expect(&mut client.send(HALVES[1]).stream, GOING_AWAY);
        client.expect_eof();
        has_closed();
        assert_eq!(upstream.finished(), HALVES);
    }
}

#[test]
fn a_tunnel_that_is_dropped_in_the_drain_with_bytes_undelivered_counts_as_cut() {
    let lock = std::sync::Arc::new(std::sync::Mutex::new(()));
    let (gate, closed_gate) = (lock.clone(), lock.lock().unwrap());
    let upstream = Upstream::start(move |peer| {
        switch(peer, "chat", b"");
        drop(gate.lock());
        // Until the tunnel is dropped.
        while peer.socket().write_all(&[0; 65536]).is_ok() {}
    });
    let mut front = Front::with(&upstream.url, |limits, _| limits.max_buffered_bytes = 1);
    front.expected_exit = 1;
    // Their heads take most of the budget, and what they then queue takes the rest.
    let head = asking("chat").replacen("\r\n", &format!("\r\nCookie: {:15000}x\r\n", "a"), 1);
    let mut never_read = [(); 16].map(|()| front.connect());
    never_read.iter_mut().for_each(|it| assert_eq!(it.send(&head).response().status, 101));
    front.ask(|lp, server, _| server.close(lp, |_, _| {}));
    drop(closed_gate);
    // The memory bound drops some, and the rest end with their clients.
    upstream.finished();
}

/// One that the kernel has let grow would hide whole rounds of reading from the sender.
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
#[allow(unsafe_code, reason = "std cannot set this option")]
fn fix_receive_buffer(socket: &std::net::TcpStream) {
    let (fd, bytes) = (std::os::fd::AsRawFd::as_raw_fd(socket), 100_000 as libc::c_int);
    let (value, size) = ((&raw const bytes).cast(), size_of_val(&bytes) as _);
    // SAFETY: the kernel only reads `bytes`.
    assert_eq!(unsafe { libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_RCVBUF, value, size) }, 0);
}

#[test]
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
fn a_server_that_is_short_of_memory_closes_a_tunnel_only_once_its_client_stops_reading() {
    use lastcall::proxy::{Proxy, ProxyLimits};

    use crate::http::rig::{Rig, limits};

    let upstream = Upstream::start(|peer| {
        switch(peer, "chat", b"");
        while peer.socket().write_all(&[0; 65536]).is_ok() {}
    });
    let proxy = Proxy::new(&upstream.url, ProxyLimits::default()).unwrap();
    let routes = lastcall::Router::new().route("GET", "/", proxy);
    let rig = Rig::start("127.0.0.1:0", limits(|it| it.max_buffered_bytes = 1 << 20), routes);
    let _other = rig.send(crate::support::client::get("/hold"));
    let hoard = lastcall::stream::Charge::new(rig.take_held().budget());
    let mut client = rig.connect();
    fix_receive_buffer(client.socket());
    assert_eq!(client.send(asking("chat")).response().status, 101);
    let held = || rig.server.buffered_bytes(&rig.lp());
    rig.until(|| held() > 0);
    hoard.set(2 << 20);
    // Too little for the server's socket to become writable: only acknowledgements show it.
    for round in 0..8 {
        client.stream.read_exact(&mut vec![0; 300_000]).unwrap();
        rig.advance(700);
        assert!(
            rig.lp().active_handles().iter().any(|it| it.label.contains("upgraded")),
            "{round}"
        );
    }
    rig.until(|| {
        rig.advance(700);
        held() == hoard.bytes()
    });
    upstream.finished();
}

#[test]
fn neither_side_has_to_answer_and_nobody_gets_two_close_frames() {
    for (first, all) in [(&b""[..], GOING_AWAY), (b"\x88\x00", b"\x88\x00")] {
        let (may_end, let_end) = meeting();
        let upstream = Upstream::start(move |peer| (switch(peer, "websocket", first), may_end()));
        let front = Front::new(&upstream.url);
        let mut client = open(&front, "websocket", "");
        front.close(Closing::Server)();
        expect(&mut client.stream, all);
        client.expect_eof();
        let_end();
    }
}

#[test]
fn another_protocol_is_waited_for_and_counts_as_cut_if_the_close_is_forced() {
    let upstream = Upstream::start(|peer| {
        switch(peer, "chat", b"");
        let heard = peer.bytes(2);
        (peer.send_bytes(&heard), peer.expect_close())
    });
    let front = Front::new(&upstream.url);
    let mut client = open(&front, "chat", "");
    let (sender, closed) = std::sync::mpsc::channel();
    front.ask(|lp, server, _| server.close(lp, move |_, it| sender.send(it.cut_short()).unwrap()));
    expect(&mut client.send("hi").stream, b"hi");
    front.ask(|lp, server, _| server.close_all_connections(lp));
    assert_eq!(closed.recv_timeout(crate::support::PATIENCE), Ok(1));
    upstream.finished();
}

#[test]
fn an_upgrade_that_comes_too_late_gets_503_and_its_call_ends() {
    let (meet_test, meet_script) = meeting();
    let upstream = Upstream::start(move |peer| {
        peer.head();
        meet_test();
        meet_test();
        (peer.send("HTTP/1.1 101 \r\nUpgrade: chat\r\n\r\n"), peer.expect_close())
    });
    let front = Front::new(&upstream.url);
    let mut client = front.connect();
    client.send(asking("chat"));
    meet_script();
    let has_closed = front.close(Closing::Server);
    meet_script();
    assert_eq!(client.response().status, 503);
    has_closed();
    upstream.finished();
}

#[cfg(feature = "tls")]
#[test]
#[ignore = "needs openssl"]
fn a_tunnel_works_inside_tls() {
    let upstream = Upstream::start(|peer| {
        assert_has(&peer.answer(OK), "X-Forwarded-Proto: https\r\n");
        switch(peer, "websocket", b"");
        let heard = peer.bytes(60_004);
        (peer.send_bytes(&heard), peer.expect_close())
    });
    let ca = crate::ext::tls::authority::Authority::new();
    let (chain, key) = (ca.path("localhost.pem"), ca.path("localhost.key"));
    let secure =
        |it: lastcall::Listener| it.with_tls(&lastcall::tls::Tls::from_files(chain, key).unwrap());
    let front = Front::start(&upstream.url, |_, _| {}, secure, |it| it);
    let mut client = ca.connect(front.address);
    assert_eq!(client.get("/").text(), "ok");
    assert_eq!(client.send(asking("websocket")).response().status, 101);
    let frame = [&b"\x82\x7e\xea\x60"[..], &[7; 60_000]].concat();
    expect(&mut client.send(&frame).0, &frame);
    let has_closed = front.close(Closing::Server);
    expect(&mut client.0, GOING_AWAY);
    client.expect_close_notify();
    has_closed();
}
