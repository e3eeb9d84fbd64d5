//! A body's minimum rate, and the timeouts that a route chooses for itself.

use lastcall::{CloseReason, Config, Ending, Handler, Limits, Plan, Router, handler};

use super::rig::{Peer, Rig, Tap, limits, ms, post_head};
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

fn with_defaults_but(limits: Limits, plan: Plan) -> Rig {
    let buffered = handler(|_, _, res| res.text("whole")).with_plan(plan.clone());
    let streamed = handler(|_, _, res| res.request_body().on_end(|_, _| res.text("whole")));
    let routes = Router::new().route("POST", "/buffered", buffered);
    let streamed = streamed.with_plan(Plan::stream()).with_plan(plan);
    Rig::start("127.0.0.1:0", limits, routes.route("POST", "/streamed", streamed))
}

#[test]
fn by_default_500_bytes_a_second_are_enough() {
    for path in ["/buffered", "/streamed"] {
        for (rate, seconds, status) in [(500, 200, 200), (250, 119, 408), (1, 61, 408)] {
            let rig = with_defaults_but(Limits::default(), Plan::buffer());
            let mut peer = rig.send(post_head(path, "Content-Length: 100000"));
            let took = seconds_at(&rig, &mut peer, rate);
            assert_eq!((took, peer.response().status), (seconds, status), "{path} at {rate}");
        }
    }
}

fn with_request_timeout(value: &str) -> Limits {
    let mut config = Config::default();
    config.set("REQUEST_TIMEOUT_MS", value).unwrap();
    config.limits
}

#[test]
fn a_request_timeout_that_was_chosen_is_a_fixed_time() {
    for (limits, plan) in [
        (with_request_timeout("60000"), Plan::buffer()),
        (limits(|limits| limits.request_timeout = Some(ms(60_000))), Plan::buffer()),
        (Limits::default(), Plan::buffer().request_timeout(ms(60_000))),
    ] {
        let rig = with_defaults_but(limits, plan);
        for path in ["/buffered", "/streamed"] {
            let mut peer = rig.send(post_head(path, "Content-Length: 100000"));
            assert_eq!((seconds_at(&rig, &mut peer, 1000), peer.response().status), (60, 408));
        }
    }
}

#[test]
fn one_that_was_turned_off_leaves_no_minimum_rate() {
    for (limits, plan) in [
        (with_request_timeout("0"), Plan::buffer()),
        (Limits::default(), Plan::buffer().request_timeout(None)),
    ] {
        let rig = with_defaults_but(limits, plan);
        let mut peer = rig.send(post_head("/buffered", "Content-Length: 1"));
        rig.advance(3_600_000);
        peer.send("a").expect(200, "whole");
    }
}

/// Its handler pauses 20 s into the request, for `pause` ms.
fn with_slow_disk(pause: u64) -> Rig {
    let slow_disk = handler(move |lp, _, res| {
        let body = res.request_body();
        body.on_end(|_, _| res.text("whole"));
        lp.set_timeout(ms(20_000), move |lp| {
            body.pause();
            lp.set_timeout(ms(pause), move |_| body.resume());
        });
    });
    Rig::with_routes(Router::new().route("POST", "/", slow_disk.with_plan(Plan::stream())))
}

#[test]
fn a_pause_neither_costs_the_client_time_nor_gives_it_any() {
    for (rate, seconds, status) in [(500, 320, 200), (0, 360, 408)] {
        let rig = with_slow_disk(300_000);
        let mut peer = rig.send(post_head("/", "Content-Length: 15000"));
        let mut took = 0;
        while peer.is_quiet() {
            peer.send("a".repeat(if took < 30 { rate } else { 0 }));
            rig.advance(1000);
            took += 1;
        }
        assert_eq!((took, peer.response().status), (seconds, status));
    }
}

#[test]
fn a_handler_that_stops_reading_for_good_gets_the_blame() {
    let rig = with_slow_disk(3_600_000);
    let mut peer = rig.send(post_head("/", "Content-Length: 5"));
    assert_eq!(seconds_at(&rig, &mut peer, 0), 620);
    peer.expect_last(504, "the handler stopped reading");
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
