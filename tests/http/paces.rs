//! The timeouts that a route chooses for itself: a minimum rate, and a write timeout.

use lastcall::{CloseReason, Ending, Handler, Plan, Router, handler};

use super::rig::{Peer, Rig, Tap, ms, post_head};
use crate::support::client::{Response, get};

/// Both paths take 100 bytes a second, and let a client fall 10 s behind.
fn paced() -> Rig {
    let pace = |plan: Plan| plan.min_body_rate(100).request_timeout(ms(10_000));
    let buffered = handler(|_, _, res| res.text("whole"));
    let streamed = handler(|_, _, res| res.request_body().on_end(|_, _| res.text("whole")));
    Rig::with_routes(
        Router::new().route("POST", "/buffered", buffered.with_plan(pace(Plan::buffer()))).route(
            "POST",
            "/streamed",
            streamed.with_plan(pace(Plan::stream())),
        ),
    )
}

/// Sends `bytes` each second until there is an answer, and says how many seconds that took.
fn seconds_at(rig: &Rig, peer: &mut Peer, bytes: usize) -> usize {
    let mut seconds = 0;
    while peer.is_quiet() {
        peer.send("a".repeat(bytes));
        rig.advance(1000);
        seconds += 1;
    }
    seconds
}

#[test]
fn a_steady_upload_takes_as_long_as_it_needs_and_a_trickle_does_not() {
    for path in ["/buffered", "/streamed"] {
        for (rate, seconds, status) in [(100, 600, 200), (50, 19, 408), (0, 10, 408)] {
            let rig = paced();
            let mut peer = rig.send(post_head(path, "Content-Length: 60000"));
            assert_eq!(seconds_at(&rig, &mut peer, rate), seconds, "{path} at {rate}");
            assert_eq!(peer.response().status, status);
        }
    }
}

#[test]
fn a_quick_start_saves_up_no_time() {
    for path in ["/buffered", "/streamed"] {
        let rig = paced();
        let mut peer = rig.send(post_head(path, "Content-Length: 60000") + &"a".repeat(50_000));
        assert_eq!(seconds_at(&rig, &mut peer, 0), 10, "{path}");
    }
}

#[test]
fn what_came_during_a_pause_counts_when_it_is_read() {
    let slow_disk = handler(|lp, _, res| {
        let body = res.request_body();
        body.on_end(|_, _| res.text("whole"));
        body.pause();
        lp.set_timeout(ms(9_000), move |_| body.resume());
    });
    let plan = Plan::stream().min_body_rate(100).request_timeout(ms(10_000));
    let rig = Rig::with_routes(Router::new().route("POST", "/", slow_disk.with_plan(plan)));
    let mut peer = rig.send(post_head("/", "Content-Length: 3000"));
    assert_eq!(seconds_at(&rig, &mut peer, 100), 30);
    peer.expect(200, "whole");
}

fn with_write_timeouts() -> Rig {
    let quiet = || {
        handler(|lp, _, res| {
            let body = res.stream();
            lp.set_timeout(ms(100_000), move |_| _ = body.write("late").map(|()| body.end()));
        })
    };
    let endless = handler(|_, _, res| res.pipe(Tap::default()));
    Rig::with_routes(
        Router::new()
            .get("/usual", quiet())
            .route("GET", "/patient", quiet().with_plan(Plan::buffer().write_timeout(None)))
            .route("GET", "/strict", endless.with_plan(Plan::buffer().write_timeout(ms(2000)))),
    )
}

#[test]
fn a_routes_write_timeout_ends_with_its_request() {
    let rig = with_write_timeouts();
    let mut peer = rig.send(get("/patient"));
    rig.advance(100_000);
    peer.expect(200, "late");
    peer.send(get("/usual"));
    rig.advance(30_000);
    assert!(Response::read(&mut peer.stream).is_err());
}

#[test]
fn a_routes_write_timeout_closes_a_client_that_does_not_read() {
    let rig = with_write_timeouts();
    let (_peer, began) = (rig.send(get("/strict")), rig.lp().now());
    rig.until(|| {
        rig.advance(100);
        !rig.seen().completed.is_empty()
    });
    assert_eq!(rig.seen().completed, [(Some(200), Ending::Cut(CloseReason::WriteTimeout))]);
    assert!(rig.lp().now() - began < ms(30_000));
}
