//! The steps, their timing, and what starts or hurries them.

use lastcall::testing::TestClient;
use lastcall::{Router, ShutdownReason};

use crate::support::app::{App, assert_logged, log};
use crate::support::{HOUR, ms};

const DELAY: &[(&str, &str)] = &[("DRAIN_DELAY_MS", "500")];

fn readiness(app: &mut App) -> String {
    let client = TestClient::new(&mut app.lp, app.lifecycle.readiness()).unwrap();
    let response = client.get(&mut app.lp, "/readyz").unwrap();
    format!("{} {}", response.status(), response.text())
}

fn leave_a_handle(app: &mut App) {
    let timer = app.lp.set_timeout(HOUR, |_| {});
    app.lp.set_label(timer, "cache refresh");
}

#[test]
fn each_step_starts_as_soon_as_the_one_before_has_ended() {
    let mut app = App::new(DELAY);
    app.note_steps();
    app.job("export", ms(1700));
    app.resource("pool", ms(100));
    assert_eq!(app.shut_down(), "Requested@0 drain@500 pool@1700 exit0@1800");
    assert_logged("waiting for: export");
    assert!(!log().contains("ERROR"), "{}", log());
}

#[test]
fn asking_again_changes_nothing() {
    let mut app = App::new(DELAY);
    app.note_steps();
    app.begin();
    app.advance(300);
    assert_eq!(app.shut_down(), "Requested@0 drain@500 exit0@500");
}

#[test]
fn readiness_waits_for_every_hold_and_ends_with_the_shutdown() {
    let mut app = App::new(DELAY);
    let [cache, index] = ["cache", "index"].map(|why| app.lifecycle.hold_readiness(why));
    assert_eq!(readiness(&mut app), "503 not ready: cache, index");
    drop(cache);
    assert_eq!(readiness(&mut app), "503 not ready: index");
    drop(index);
    assert_eq!(readiness(&mut app), "200 ready");
    app.begin();
    assert_eq!(readiness(&mut app), "503 draining");
    assert_eq!(app.run(), "exit0@500");
}

#[test]
fn a_process_that_was_never_ready_skips_the_drain_delay() {
    let mut app = App::new(DELAY);
    let _hold = app.lifecycle.hold_readiness("cache");
    assert_eq!(app.shut_down(), "exit0@0");
}

#[test]
fn work_begun_by_on_drain_holds_back_the_resources() {
    let mut app = App::new(&[]);
    app.lifecycle.on_drain(|lp| {
        let guard = lp.guard("goodbyes");
        lp.set_timeout(ms(40), |_| drop(guard));
    });
    app.resource("pool", ms(0));
    assert_eq!(app.shut_down(), "pool@40 exit0@40");
}

#[test]
fn a_handler_that_outlives_its_request_holds_back_the_resources() {
    let mut app = App::new(&[]);
    app.resource("pool", ms(0));
    let routes = Router::new().get("/", |lp, _, res| {
        lp.set_timeout(ms(7000), |_| res.text("late"));
    });
    let client = TestClient::new(&mut app.lp, routes).unwrap();
    assert_eq!(client.get(&mut app.lp, "/").unwrap().status(), 504);
    assert_eq!(app.shut_down(), "pool@7000 exit0@7000");
}

#[test]
fn the_drain_leaves_resources_a_fifth_of_the_time_and_at_most_two_seconds() {
    for (timeout, has_resource, expected) in [
        ("5000", false, "exit1@5000"),
        ("5000", true, "pool@4000 exit1@4100"),
        ("60000", true, "pool@58000 exit1@58100"),
    ] {
        let mut app = App::new(&[("SHUTDOWN_TIMEOUT_MS", timeout)]);
        app.job("export", HOUR);
        leave_a_handle(&mut app);
        if has_resource {
            app.resource("pool", ms(100));
        }
        assert_eq!(app.shut_down(), expected);
        assert_logged("ERROR forced exit: gave up on export");
        assert_logged("still open: cache refresh");
    }
}

#[test]
fn a_leftover_handle_is_waited_for_until_the_deadline_and_then_named() {
    let mut app = App::new(&[]);
    app.lp.set_timeout(ms(300), app.trace.noting("in-time"));
    leave_a_handle(&mut app);
    app.resource("pool", ms(100));
    assert_eq!(app.shut_down(), "pool@0 in-time@300 exit1@8000");
    assert_logged("waiting for: cache refresh");
    assert_logged("ERROR forced exit: cache refresh still holds the loop");
}

#[test]
fn a_panic_drains_with_no_delay_and_does_not_wait_for_leftovers() {
    let mut app = App::new(DELAY);
    app.note_steps();
    app.job("export", ms(200));
    app.resource("pool", ms(100));
    leave_a_handle(&mut app);
    app.lp.set_timeout(ms(10), |_| panic!("oops"));
    assert_eq!(app.run(), "Fatal@10 drain@10 pool@200 exit1@300");
    assert_logged("ERROR fatal: panic: oops");
}

#[test]
fn a_fatal_error_has_its_own_budget_even_late_in_a_shutdown() {
    for (is_shutting_down, steps) in [(false, "Fatal@20000"), (true, "Requested@0")] {
        let mut app = App::new(&[("SHUTDOWN_TIMEOUT_MS", "60000"), ("DRAIN_DELAY_MS", "30000")]);
        app.note_steps();
        app.job("export", HOUR);
        app.resource("pool", HOUR);
        leave_a_handle(&mut app);
        app.lp.set_timeout(ms(20_000), |lp| lp.fatal("disk gone"));
        if is_shutting_down {
            app.begin();
        }
        assert_eq!(app.run(), format!("{steps} drain@20000 pool@22400 exit1@23000"));
        assert_logged("still open: cache refresh");
    }
}

#[test]
fn a_fatal_error_never_moves_the_deadline_later() {
    let mut app = App::new(&[]);
    app.job("export", HOUR);
    app.lp.set_timeout(ms(7000), |lp| lp.fatal("disk gone"));
    assert_eq!(app.shut_down(), "exit1@8000");
}

#[test]
fn a_loop_that_runs_out_of_work_still_closes_its_resources() {
    let mut app = App::new(DELAY);
    app.note_steps();
    app.job("export", ms(50));
    app.resource("pool", ms(100));
    let _holds_nothing = app.lifecycle.trigger(&mut app.lp).unwrap();
    assert_eq!(app.run(), "OutOfWork@50 drain@50 pool@50 exit0@150");
}

#[test]
fn another_thread_can_start_the_shutdown() {
    let mut app = App::new(&[]);
    let guard = app.lp.guard("worker");
    app.lifecycle.on_shutdown(|_, _| drop(guard));
    let trigger = app.lifecycle.trigger(&mut app.lp).unwrap();
    let asker = std::thread::spawn(move || (0..3).for_each(|_| trigger.shut_down()));
    assert_eq!(app.run(), "exit0@0");
    assert_eq!(app.lifecycle.shutdown_reason(), Some(ShutdownReason::Requested));
    asker.join().unwrap();
}

#[test]
fn a_long_wait_is_reported_each_second_at_first_and_then_each_minute() {
    let mut app = App::new(&[("SHUTDOWN_TIMEOUT_MS", "1h")]);
    app.job("a long job", ms(200_000));
    app.shut_down();
    assert_eq!(log().matches("waiting for: a long job").count(), 1 + 10 + 3);
}
