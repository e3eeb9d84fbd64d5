//! In a drain, a client that has stopped reading something that it can resume.

use std::io::{self, Read};

use lastcall::{CloseReason, Ending, Router};

use super::rig::{FLOOD_BYTES, Rig};
use crate::support::client::{Response, get};

fn rig() -> Rig {
    let routes = Router::new()
        .get("/video", |_, _, res| res.status(206).bytes(vec![0; FLOOD_BYTES]))
        .post("/video", |_, _, res| res.status(206).bytes(vec![0; FLOOD_BYTES]))
        .get("/events", |_, _, res| {
            let writer = res.resumable().stream();
            writer.write(vec![b':'; FLOOD_BYTES]).unwrap();
            writer.on_server_close(|_, writer| writer.end());
            let held = writer.clone();
            writer.signal().on_abort(move |_, _| drop(held));
        });
    Rig::with_routes(routes)
}

#[test]
fn it_is_closed_after_a_second_and_the_drain_is_clean() {
    for target in ["/video", "/events"] {
        let rig = rig();
        let mut peer = rig.send(get(target));
        rig.advance(10_000);
        rig.close();
        let began = rig.lp().now();
        rig.advance(999);
        assert_eq!(rig.connections(), 1, "{target}");
        assert_eq!(rig.finish(), 0);
        // The kernel may move bytes late, which counts as progress.
        assert!((rig.lp().now() - began).as_secs() < 5, "{target}");
        assert!(Response::read(&mut peer.stream).is_err(), "{target} looks whole");
    }
}

#[test]
fn the_record_says_why() {
    let rig = rig();
    let _peer = rig.send(get("/video"));
    rig.close();
    rig.finish();
    assert_eq!(rig.seen().completed, [(Some(206), Ending::Cut(CloseReason::Stalled))]);
}

#[test]
fn one_that_goes_on_reading_gets_all_of_it() {
    let rig = rig();
    let mut peer = rig.send(get("/video"));
    Response::read_head(&mut peer.stream).unwrap();
    rig.close();
    for _ in 0..4 {
        rig.advance(900);
        let quarter = FLOOD_BYTES as u64 / 4;
        assert_eq!(
            io::copy(&mut (&mut peer.stream).take(quarter), &mut io::sink()).unwrap(),
            quarter
        );
    }
}

#[test]
fn an_ordinary_response_one_to_a_post_or_one_with_a_request_behind_it_is_waited_for() {
    let post = get("/video").replace("GET", "POST");
    for requests in [get("/flood"), post, get("/video") + &get("/say/behind")] {
        let rig = rig();
        let mut peer = rig.send(requests);
        rig.close();
        rig.advance(10_000);
        assert_eq!(peer.response().body.len(), FLOOD_BYTES);
    }
}
