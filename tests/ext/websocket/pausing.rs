//! Sockets that the application has paused, or keeps open through a drain.

use lastcall::{AbortController, AbortReason};

use super::frames::*;
use super::site::Site;

const NOTHING: [&str; 0] = [];

#[test]
fn a_pause_holds_every_message_and_a_resume_delivers_them_in_order() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    socket.pause();
    peer.send([frame(TEXT, "a"), frame(TEXT, "b"), close(1000, "")].concat());
    assert_eq!(site.events(), NOTHING);
    socket.resume();
    site.rig.advance(0);
    assert_eq!(site.events(), ["a", "b", "closed 1000 cleanly"]);
}

#[test]
fn with_no_message_waiting_a_paused_socket_answers_pings_and_closes() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    socket.pause();
    peer.send(frame(PING, "hello"));
    expect_frame(&mut peer.stream, PONG, "hello");
    peer.send(close(1000, ""));
    assert_eq!(site.events(), ["closed 1000 cleanly"]);
}

#[test]
fn a_pong_behind_a_waiting_message_is_not_late_but_a_silent_client_is() {
    let site = Site::new();
    let [(mut talker, held), (_mute, idle)] = [site.open(), site.open()];
    held.pause();
    idle.pause();
    talker.send(frame(TEXT, "waiting"));
    site.rig.advance(20_000);
    for _ in 0..5 {
        expect_frame(&mut talker.stream, PING, "");
        // It carries the acknowledgement, which the kernel might otherwise delay.
        talker.send(frame(PONG, ""));
        site.rig.advance(20_000);
    }
    assert_eq!(site.events(), ["closed 1011"]);
    assert!(held.is_open());
    held.resume();
    site.rig.advance(0);
    assert_eq!(site.events(), ["waiting"]);
}

#[test]
fn a_drain_waits_for_an_application_that_resumes_in_time() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    socket.pause();
    peer.send(frame(TEXT, "a"));
    site.rig.close();
    expect_close(&mut peer.stream, 1001);
    peer.send(close(1001, ""));
    site.rig.advance(900);
    assert_eq!(site.events(), NOTHING);
    socket.resume();
    peer.expect_eof();
    assert_eq!(site.events(), ["a", "closed 1001 cleanly"]);
    assert_eq!((site.rig.finish(), site.rig.lp().run().unwrap().code()), (0, 0));
}

#[test]
fn messages_that_a_drain_has_to_drop_make_the_exit_code_1_and_cause_no_reset() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    socket.pause();
    peer.send([frame(TEXT, "a"), frame(BINARY, [0; 20_000])].concat());
    site.rig.close();
    expect_close(&mut peer.stream, 1001);
    peer.send(close(1001, ""));
    site.rig.advance(1000);
    peer.expect_eof();
    assert_eq!(site.events(), ["closed 1001 cleanly"]);
    assert_eq!((site.rig.finish(), site.rig.lp().run().unwrap().code()), (0, 1));
}

#[test]
fn a_socket_that_is_kept_open_works_through_the_drain_until_every_signal_has_fired() {
    let site = Site::new();
    let (mut peer, socket) = site.open();
    let jobs = [(); 2].map(|()| AbortController::new(&site.rig.lp()));
    jobs.iter().for_each(|job| socket.keep_open_until(&job.signal()));
    site.rig.close();
    for job in jobs {
        site.rig.advance(5000);
        peer.send(frame(TEXT, "still there?"));
        expect_frame(&mut peer.stream, TEXT, "still there?");
        job.abort(AbortReason::Cancelled);
    }
    expect_close(&mut peer.stream, 1001);
}
