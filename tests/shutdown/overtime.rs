//! Critical sections on the manual clock. The usual deadline is at 8 s, of which resources get 1.6.

use std::time::Duration;

use lastcall::testing::TestClient;
use lastcall::{Router, TooLate};

use crate::support::app::{App, assert_logged, log};
use crate::support::{HOUR, ms};

fn try_section(app: &mut App, takes: u64, max: u64) -> Result<(), TooLate> {
    let section = app.lifecycle.critical_section(&mut app.lp, "flash", ms(max))?;
    let timer = app.lp.set_timeout(ms(takes), |_| drop(section));
    app.lp.unref(timer);
    Ok(())
}

fn with_section(takes: u64, max: u64) -> App {
    let mut app = App::new(&[]);
    app.resource("pool", ms(1500));
    try_section(&mut app, takes, max).unwrap();
    app
}

#[test]
fn the_shutdown_waits_past_its_deadline_and_the_resources_keep_their_share() {
    assert_eq!(with_section(59_999, 60_000).shut_down(), "pool@59999 exit0@61499");
    assert_logged("waiting for: critical section flash (at most 60000 ms)");
    assert!(!log().contains("ERROR") && !log().contains("WARN"), "{}", log());
}

#[test]
fn past_its_maximum_it_is_given_up_on_like_any_guard() {
    assert_eq!(with_section(999_999, 60_000).shut_down(), "pool@62000 exit1@63500");
    assert_logged("WARN critical section flash (at most 60000 ms) has passed its maximum");
    assert_logged("gave up on critical section flash");
}

#[test]
fn other_work_gains_only_the_time_that_the_section_really_took() {
    for (takes, expected) in [(100, "pool@6400 exit1@7900"), (20_000, "pool@22000 exit1@23500")] {
        let mut app = with_section(takes, 600_000);
        app.job("stuck", HOUR);
        assert_eq!(app.shut_down(), expected);
    }
}

#[test]
fn a_section_that_ended_before_the_signal_changes_nothing() {
    let mut app = App::new(&[("SHUTDOWN_TIMEOUT_MS", "500")]);
    try_section(&mut app, 10, 600_000).unwrap();
    app.job("stuck", HOUR);
    app.advance(10);
    assert_eq!(app.shut_down(), "exit1@510");
}

#[test]
fn sections_overlap_and_one_can_begin_after_the_signal() {
    let mut app = with_section(10_000, 600_000);
    app.begin();
    app.advance(6000);
    try_section(&mut app, 20_000, 30_000).unwrap();
    try_section(&mut app, 1, 2).unwrap();
    assert_eq!(app.run(), "pool@26000 exit0@27500");
}

#[test]
fn none_can_begin_in_overtime_and_a_handler_answers_that_with_503() {
    let mut app = with_section(10_000, 600_000);
    let lifecycle = app.lifecycle.clone();
    let routes = Router::new().get("/", move |lp, _, res| {
        res.holding(lifecycle.critical_section(lp, "late", HOUR)?).end();
        Ok(())
    });
    let client = TestClient::new(&mut app.lp, routes).unwrap();
    app.begin();
    app.advance(6399);
    assert_eq!(client.get(&mut app.lp, "/").unwrap().status(), 200);
    app.advance(1);
    assert_eq!(client.get(&mut app.lp, "/").unwrap().status(), 503);
}

#[test]
fn none_can_begin_once_the_resources_are_closing() {
    let mut app = with_section(0, 10);
    app.begin();
    app.advance(100);
    assert!(try_section(&mut app, 1, 10).is_err());
    assert_eq!(app.run(), "pool@0 exit0@1500");
}

#[test]
fn a_fatal_error_does_not_cut_it_before_or_during_a_shutdown() {
    for is_shutting_down in [false, true] {
        let mut app = with_section(30_000, 60_000);
        app.lp.set_timeout(ms(9000), |lp| lp.fatal("a bug"));
        let ended = if is_shutting_down { app.shut_down() } else { app.run() };
        assert_eq!(ended, "pool@30000 exit1@31500");
        assert!(!log().contains("gave up"), "{}", log());
    }
}

#[test]
fn no_maximum_is_too_large() {
    let mut app = App::new(&[]);
    let section = app.lifecycle.critical_section(&mut app.lp, "flash", Duration::MAX);
    app.lp.set_timeout(ms(9000), |_| drop(section));
    assert_eq!(app.shut_down(), "exit0@9000");
}

#[test]
fn a_listener_hears_how_long_work_has_as_the_deadline_moves() {
    let (mut app, (tell, heard)) = (with_section(20_000, 60_000), std::sync::mpsc::channel());
    app.lp.on_deadline_change(move |_, left| tell.send(left.as_millis()).unwrap());
    let removed = app.lp.on_deadline_change(|_, _| panic!("it was removed"));
    app.lp.remove_deadline_listener(removed);
    assert_eq!(app.lp.drain_time_left(), None);
    assert_eq!(app.shut_down(), "pool@20000 exit0@21500");
    // Not ready, draining, the end of the section, the pool, and running empty.
    assert_eq!(Vec::from_iter(heard.try_iter()), [62_000, 62_000, 2000, 3600, 2100]);
}
