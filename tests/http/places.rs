//! Who gets a place at the limit on connections.

use std::io::Write;

use lastcall::Router;

use super::rig::{FLOOD_BYTES, Rig, limits, ms, post_head};
use crate::support::client::{Response, get};

#[test]
fn a_newcomer_replaces_the_longest_idle_connection_once_that_has_had_its_grace() {
    let rig = Rig::with_limits(|limits| limits.max_connections = 3);
    let mut busy = rig.send(get("/hold"));
    let mut older = rig.connect();
    older.get("/say/hi");
    rig.advance(100);
    let silent = rig.connect();

    let mut newcomer = rig.send(get("/say/first"));
    rig.advance(149);
    assert!(newcomer.is_quiet() && older.is_quiet());
    rig.advance(1);
    newcomer.expect(200, "first");
    older.expect_eof();

    rig.advance(1000);
    assert!(silent.is_quiet(), "nobody is evicted until somebody waits");
    rig.send(get("/say/second")).expect(200, "second");
    silent.expect_eof();
    rig.take_held().text("done");
    busy.expect(200, "done");
}

#[test]
fn a_connection_that_has_been_used_again_is_no_longer_the_longest_idle() {
    let rig = Rig::with_limits(|limits| limits.max_connections = 3);
    let [first, mut second, third] = [(); 3].map(|()| {
        rig.advance(10);
        rig.connect()
    });
    rig.advance(1000);
    let _busy = rig.send(get("/hold"));
    first.expect_eof();
    second.get("/say/again");
    rig.send(get("/say/next")).expect(200, "next");
    third.expect_eof();
    assert!(second.is_quiet());
}

#[test]
fn a_request_that_has_just_arrived_saves_its_connection() {
    let rig = Rig::with_limits(|limits| limits.max_connections = 1);
    let mut idle = rig.connect();
    rig.advance(1000);
    // In this order, so that the listener's event comes first.
    let mut newcomer = rig.try_connect_unnoticed(rig.addresses[0]).unwrap();
    idle.socket().write_all(get("/say/saved").as_bytes()).unwrap();
    idle.expect(200, "saved");
    newcomer.send(get("/say/later"));
    rig.advance(250);
    newcomer.expect(200, "later");
}

#[test]
fn streams_and_upgrades_leave_places_for_a_probe_and_are_never_evicted() {
    let routes = Router::new()
        .get("/stream", |lp, _, res| {
            let writer = res.stream();
            lp.set_timeout(ms(20_000), move |_| writer.end());
        })
        .get("/upgrade", |_, _, res| {
            res.upgrade("x", |lp, socket| _ = lp.set_timeout(ms(20_000), |_| drop(socket)));
        });
    let rig = Rig::start("127.0.0.1:0", limits(|limits| limits.max_connections = 8), routes);
    let open = |(target, status)| {
        let mut peer = rig.send(get(target));
        assert_eq!(Response::read_head(&mut peer.stream).unwrap().status, status);
        peer
    };
    let lasting = [("/stream", 200), ("/upgrade", 101)].repeat(3).into_iter().map(open);
    let lasting: Vec<_> = lasting.collect();
    let _refused = [("/stream", 503), ("/upgrade", 503)].map(open);
    rig.advance(1000);
    rig.send(get("/say/alive")).expect(200, "alive");
    assert!(lasting.iter().all(|peer| peer.is_quiet()));
}

#[test]
fn a_request_that_has_stalled_gives_way_with_503_and_one_that_moves_does_not() {
    for begun in ["G".to_owned(), post_head("/echo", "Content-Length: 9")] {
        let rig = Rig::with_limits(|limits| limits.max_connections = 2);
        let [mut moving, stalled] = [(); 2].map(|()| rig.send(&begun));
        let mut probe = rig.send(get("/say/alive"));
        rig.advance(1249);
        moving.send("E");
        assert!(probe.is_quiet());
        rig.advance(1);
        probe.expect(200, "alive");
        stalled.expect_last(503, "no connection free");
        assert!(moving.is_quiet());
    }
}

#[test]
fn a_stream_whose_client_is_behind_still_holds_its_place() {
    let routes = Router::new().get("/stream", |lp, _, res| {
        let writer = res.stream();
        let _ = writer.write(vec![0; FLOOD_BYTES / 4]);
        lp.set_timeout(ms(20_000), move |_| writer.end());
    });
    let rig = Rig::start("127.0.0.1:0", limits(|limits| limits.max_connections = 4), routes);
    let _behind = [(); 3].map(|()| rig.send(get("/stream")));
    rig.send(get("/stream")).expect(503, "no connection free");
}
