//! WebSockets while their server closes.

use std::io::Write;

use lastcall::Server;
use lastcall::websocket::WebSocket;

use super::frames::*;
use super::site::{Site, expect_blocks};
use crate::http::rig::ms;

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
    assert_eq!(site.rig.finish(), 0);
}

#[test]
fn a_client_that_reads_nothing_does_not_hold_it_either() {
    let site = Site::new();
    let (_peer, socket) = site.open();
    site.pile_up(&socket, WebSocket::is_congested);
    site.rig.close();
    site.rig.advance(10_000);
    site.wait_until_empty();
    assert_eq!(site.rig.finish(), 0);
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
