//! A WebSocket's queues are part of the server's memory budget.

use super::frames::{BINARY, LAST, MORE, expect_close, expect_frame, frame};
use super::site::{BLOCK_BYTES, Site};

fn held(site: &Site) -> u64 {
    site.rig.server.buffered_bytes(&site.rig.lp())
}

#[test]
fn a_frame_counts_from_its_header_until_it_is_delivered() {
    let site = Site::new();
    let ((mut peer, _), payload) = (site.open(), vec![7; 1_000_000]);
    let wire = frame(BINARY, &payload);
    peer.send(&wire[..20]);
    assert!(held(&site) > 990_000, "{}", held(&site));
    peer.send(&wire[20..]);
    expect_frame(&mut peer.stream, BINARY, &payload);
    site.rig.until(|| held(&site) == 0);
    expect_frame(&mut peer.send(frame(BINARY, "next")).stream, BINARY, "next");
}

#[test]
fn a_message_in_many_frames_takes_little_more_room_than_its_bytes() {
    let site = Site::new();
    let (mut peer, _) = site.open();
    peer.send(frame(BINARY & !LAST, vec![7; 500_000])).send(frame(MORE, [7]).repeat(1000));
    site.rig.until(|| held(&site) > 501_000);
    assert!(held(&site) < 600_000, "{}", held(&site));
    expect_frame(&mut peer.send(frame(LAST, "")).stream, BINARY, vec![7; 501_000]);
}

#[test]
fn a_frame_with_no_room_gets_1013_and_a_stalled_one_gives_way() {
    let site = Site::with_budget(1_500_000);
    let [(mut stalled, _), (mut refused, _)] = [(); 2].map(|()| site.open());
    let start = &frame(BINARY, vec![7; 1_000_000])[..20];
    stalled.send(start);
    expect_close(&mut refused.send(start).stream, 1013);
    site.rig.advance(1000);
    assert_eq!(
        (site.events(), held(&site)),
        (["closed 1013", "closed 1006"].map(String::from).into(), 0)
    );
}

#[test]
fn a_frame_that_no_memory_could_hold_gets_1013_whatever_the_limit() {
    let site = Site::with_limits(|limits| limits.max_message_bytes = u64::MAX);
    let endless = [&[BINARY, 0xff][..], &[0x7f; 12]].concat();
    expect_close(&mut site.open().0.send(endless).stream, 1013);
}

#[test]
fn a_message_that_waits_for_a_resume_counts() {
    let site = Site::new();
    let ((mut peer, socket), payload) = (site.open(), vec![7; 100_000]);
    socket.pause();
    peer.send(frame(BINARY, &payload));
    site.rig.until(|| held(&site) >= 100_000);
    socket.resume();
    expect_frame(&mut peer.stream, BINARY, &payload);
    site.rig.until(|| held(&site) == 0);
}

#[test]
fn clients_that_read_nothing_cannot_take_the_server_past_its_bound() {
    const BOUND: u64 = 1 << 20;
    let site = Site::with_budget(BOUND);
    let sockets = [(); 4].map(|()| site.open());
    for (_, socket) in &sockets {
        site.pile_up(socket, |socket| !socket.is_open());
        let bound = BOUND + (256 << 10) + BOUND / 4 + 4 * BLOCK_BYTES as u64;
        assert!(held(&site) <= bound, "{}", held(&site));
    }
}
