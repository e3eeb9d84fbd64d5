//! The order in which resources close, and their bounds.

use lastcall::{Closing, Loop};

use crate::support::app::{App, assert_logged};
use crate::support::{HOUR, ms};

#[test]
fn resources_close_one_at_a_time_last_registered_first() {
    let mut app = App::new(&[]);
    app.resource("log", ms(1));
    app.resource("pool", ms(20));
    app.resource("cache", ms(300));
    assert_eq!(app.shut_down(), "cache@0 pool@300 log@320 exit0@321");
    assert_logged("closed pool in 20 ms");
}

#[test]
fn one_that_fails_is_named_and_the_rest_still_close() {
    type Close = fn(&mut Loop, Closing);
    let failures: [(Close, _); 4] = [
        (|_, closing| closing.fail("disk full"), "disk full"),
        (|_, closing| closing.finish(Err("no route")), "no route"),
        (|_, closing| drop(closing), "it never said that it had closed"),
        (|_, _| panic!("oops"), "it never said that it had closed"),
    ];
    for (close, cause) in failures {
        let mut app = App::new(&[]);
        app.resource("pool", ms(100));
        app.lifecycle.on_close("cache", close);
        assert_eq!(app.shut_down(), "pool@0 exit1@100");
        assert_logged(&format!("ERROR cache failed to close: {cause}"));
    }
}

#[test]
fn each_may_hang_for_half_the_time_left_and_the_last_for_all_of_it() {
    let mut app = App::new(&[]);
    for label in ["log", "pool", "cache"] {
        app.resource(label, HOUR);
    }
    assert_eq!(app.shut_down(), "cache@0 pool@4000 log@6000 exit1@8000");
    assert_logged("waiting for: cache");
    assert_logged("ERROR pool did not close within 2000 ms");
}

#[test]
fn one_that_hangs_on_nothing_the_loop_can_see_does_not_end_it_early() {
    let (mut app, (keep, _kept)) = (App::new(&[]), std::sync::mpsc::channel());
    app.resource("pool", ms(0));
    app.lifecycle.on_close("cache", move |_, closing| keep.send(closing).unwrap());
    assert_eq!(app.shut_down(), "pool@4000 exit1@4000");
}

#[test]
fn a_late_answer_does_not_count_for_the_next_resource() {
    let mut app = App::new(&[]);
    app.resource("log", ms(0));
    app.resource("pool", ms(500));
    app.lifecycle.on_close("cache", |lp, closing| {
        lp.set_timeout(ms(4010), |_| closing.ok());
    });
    assert_eq!(app.shut_down(), "pool@4000 log@4500 exit1@4500");
}

#[test]
fn with_no_time_left_each_still_gets_one_try() {
    let mut app = App::new(&[]);
    let (lifecycle, asked) = (app.lifecycle.clone(), app.trace.noting("pool"));
    // It is the last so far, so it may take all of the time.
    app.lifecycle.on_close("cache", move |lp, closing| {
        lifecycle.on_close("log", |_, closing| closing.ok());
        lifecycle.on_close("pool", move |lp, closing| {
            asked(lp);
            lp.set_timeout(ms(1), |_| closing.ok());
        });
        lp.set_timeout(HOUR, |_| closing.ok());
    });
    assert_eq!(app.shut_down(), "pool@8000 exit1@8000");
    assert_logged("pool did not close within 0 ms");
    assert_logged("closed log in 0 ms");
}

#[test]
fn they_wait_for_a_guard_taken_as_the_last_one_goes() {
    let mut app = App::new(&[]);
    app.resource("pool", ms(0));
    let first = app.lp.guard("first");
    app.lp.set_timeout(ms(10), |lp| {
        drop(first);
        lp.callback_queue().defer(|lp| {
            let second = lp.guard("second");
            lp.set_timeout(ms(10), |_| drop(second));
        });
    });
    assert_eq!(app.shut_down(), "pool@20 exit0@20");
}

#[test]
fn one_registered_during_the_drain_has_time_kept_for_it() {
    let mut app = App::new(&[]);
    app.job("export", HOUR);
    app.begin();
    app.advance(1000);
    app.resource("pool", ms(100));
    assert_eq!(app.run(), "pool@6400 exit1@6500");
}

#[test]
fn one_registered_after_the_others_have_closed_is_closed_too() {
    let mut app = App::new(&[]);
    app.resource("pool", ms(100));
    app.begin();
    app.advance(200);
    app.resource("cache", ms(10));
    assert_eq!(app.run(), "pool@0 cache@200 exit0@210");
}

#[test]
fn a_last_flush_follows_every_resource_and_comes_again_while_it_is_needed() {
    let (mut app, batches) = (App::new(&[]), std::rc::Rc::new(std::cell::Cell::new(2)));
    app.resource("pool", ms(100));
    let left = batches.clone();
    app.lifecycle.on_last_flush(
        "the spans",
        move || left.get() > 0,
        move |lp, closing| {
            batches.set(batches.get() - 1);
            lp.set_timeout(ms(10), |_| closing.ok());
        },
    );
    assert_eq!(app.shut_down(), "pool@0 exit0@120");
    assert_logged("closed the spans in 10 ms");
}
