//! WebSockets while their server closes.

use std::io::Write;

use lastcall::Server;
use lastcall::websocket::WebSocket;

use super::frames::*;
use super::site::{Site, expect_blocks};
use crate::http::rig::ms;

/// Once the server has closed.
fn exit_code(site: &Site) -> u8 {
    site.rig.lp().run().unwrap().code()
}

#[test]
fn a_message_already_sent_is_answered_before_1001_and_the_reply_ends_the_drain() {
    let site = Site::new();
    let (mut peer, _) = site.open();
    peer.socket().write_all(&frame(TEXT, "just in time")).unwrap();
    site.rig.close();
    expect_frame(&mut peer.stream, TEXT, "just in time");
    assert_eq!(expect_close(&mut peer.stream, 1001), "the server is shutting down");
    peer.send(close(1001, ""));
    peer.expect_eof();
    site.wait_until_empty();
    assert_eq!(site.events(), ["just in time", "closed 1001 cleanly"]);
    assert_eq!(site.rig.finish(), 0);
}

#[test]
fn a_half_written_backlog_arrives_whole_before_1001_though_it_takes_a_while() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    let sent = site.pile_up(&socket, WebSocket::is_congested);
    site.rig.close();
    for blocks in [0..sent / 2, sent / 2..sent] {
        site.rig.advance(900);
        expect_blocks(&mut peer, blocks);
    }
    expect_close(&mut peer.stream, 1001);
    peer.send(close(1001, ""));
    assert_eq!(site.events(), ["closed 1001 cleanly"]);
}

#[test]
fn neither_a_mute_client_nor_one_that_talks_on_holds_the_drain() {
    let site = Site::new();
    let [(mut mute, _), (mut talker, _)] = [site.open(), site.open()];
    site.rig.close();
    for _ in 0..10 {
        assert_eq!(site.endpoint.connections(), 2);
        talker.send(frame(PONG, ""));
        site.rig.advance(100);
    }
    site.wait_until_empty();
    assert_eq!(site.events(), ["closed 1001", "closed 1001"]);
    expect_close(&mut mute.stream, 1001);
    mute.expect_eof();
    assert_eq!((site.rig.finish(), exit_code(&site)), (0, 0));
}

#[test]
fn a_slow_reader_is_waited_for_however_long_it_takes_in_all() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    let sent = site.pile_up(&socket, WebSocket::is_congested);
    site.rig.close();
    for quarter in 0..4 {
        site.rig.advance(25_000);
        expect_blocks(&mut peer, sent * quarter / 4..sent * (quarter + 1) / 4);
    }
    expect_close(&mut peer.stream, 1001);
    assert_eq!((site.rig.finish(), exit_code(&site)), (0, 0));
}

#[test]
fn a_client_that_reads_nothing_is_given_up_on_and_that_is_a_failure() {
    let in_our_queue: fn(&WebSocket) -> bool = WebSocket::is_congested;
    for is_enough in [in_our_queue, |socket| socket.queued_bytes() > 0] {
        let site = Site::new();
        let (_peer, socket) = site.open();
        site.pile_up(&socket, is_enough);
        site.rig.close();
        site.rig.advance(29_999);
        assert_eq!(site.endpoint.connections(), 1);
        site.rig.finish();
        assert_eq!(exit_code(&site), 1);
    }
}

#[test]
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
fn messages_that_only_the_kernel_holds_are_undelivered_too() {
    for half_closes in [false, true] {
        let site = Site::new();
        let (mut peer, socket) = site.open();
        // More than the client's kernel takes, and less than ours does.
        socket.send(&vec![0; 400_000][..]).unwrap();
        site.rig.until(|| socket.queued_bytes() == 0);
        site.rig.close();
        if half_closes {
            peer.half_close();
        }
        site.rig.advance(29_999);
        assert_eq!(site.endpoint.connections(), 1);
        site.rig.finish();
        assert_eq!(exit_code(&site), 1);
    }
}

#[test]
fn a_client_that_hangs_up_on_its_backlog_is_no_failure() {
    let site = Site::new();
    let (peer, socket) = site.open();
    site.pile_up(&socket, WebSocket::is_congested);
    site.rig.close();
    drop(peer);
    site.wait_until_empty();
    assert_eq!((site.rig.finish(), exit_code(&site)), (0, 0));
}

#[test]
fn nor_is_one_that_was_given_up_on_before_the_drain() {
    let site = Site::new();
    let (_peer, socket) = site.open();
    site.pile_up(&socket, |socket| !socket.is_open());
    site.rig.until(|| {
        site.rig.advance(30_000);
        site.endpoint.connections() == 0
    });
    site.rig.close();
    assert_eq!((site.rig.finish(), exit_code(&site)), (0, 0));
}

#[test]
fn the_window_spreads_the_closes_evenly_and_sockets_work_until_their_turn() {
    let site = Site::with_limits(|limits| limits.close_window = ms(4000));
    let mut clients: Vec<_> = (0..40).map(|_| site.open()).collect();
    site.rig.close();
    for _ in 0..4 {
        let (peer, _) = clients.iter_mut().find(|(_, socket)| socket.is_open()).unwrap();
        expect_frame(&mut peer.send(frame(TEXT, "still here")).stream, TEXT, "still here");
        site.rig.advance(1000);
        let closed: Vec<_>;
        (clients, closed) = clients.into_iter().partition(|(_, socket)| socket.is_open());
        assert!((9..=11).contains(&closed.len()), "{} in one second", closed.len());
        for (mut peer, _) in closed {
            expect_close(&mut peer.stream, 1001);
        }
    }
    assert_eq!((clients.len(), site.rig.finish()), (0, 0));
}

#[test]
fn a_forced_close_still_sends_1001_and_waits_for_nothing() {
    let site = Site::with_limits(|limits| limits.close_window = ms(60_000));
    let clients = [site.open(), site.open()];
    site.rig.close();
    site.rig.tell(Server::close_all_connections);
    site.wait_until_empty();
    for (mut peer, _) in clients {
        expect_close(&mut peer.stream, 1001);
    }
    assert_eq!(site.events(), ["closed 1001", "closed 1001"]);
}
