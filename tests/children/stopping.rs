//! Children in a shutdown, on the manual clock. The drain has 8 s, or 6.4 s with a resource.

use lastcall::Signal;
use lastcall::child::Child;

use crate::support::app::{App, assert_logged, log};
use crate::support::{ms, turn_until};
use crate::{Story, describe, is_gone, shell};

const OBEDIENT: &str = "echo up; read _";
const STUBBORN: &str = "trap '' TERM; echo up; read _";

fn start(app: &mut App, script: &str) -> (Child, Story) {
    let child = shell(&mut app.lp, script);
    let story = Story::of(&child);
    story.expect(&mut app.lp, &["up"]);
    (child, story)
}

/// Asserts that the shutdown sends `signal` after exactly `millis` more.
#[track_caller]
fn expect_signal_in(app: &mut App, millis: u64, signal: &str) {
    let line = format!("ERROR out of time: sending {signal} to child process");
    app.advance(millis - 1);
    assert!(!log().contains(&line), "{}", log());
    app.advance(1);
    assert_logged(&line);
}

#[test]
fn resources_close_only_after_a_child_that_finishes_in_time() {
    let mut app = App::new(&[]);
    app.resource("pool", ms(0));
    let (child, story) = start(&mut app, OBEDIENT);
    app.begin();
    app.advance(5000);
    assert_logged(&format!("waiting for: child process {} (/bin/sh)", child.pid()));
    child.stdin().write("go\n").unwrap();
    story.expect(&mut app.lp, &["exit 0"]);
    assert_eq!(app.run(), "pool@5000 exit0@5000");
}

#[test]
fn a_child_that_outlasts_the_drain_gets_sigterm_and_that_is_exit_code_1() {
    let mut app = App::new(&[]);
    app.resource("pool", ms(0));
    let (child, story) = start(&mut app, OBEDIENT);
    app.begin();
    expect_signal_in(&mut app, 5400, "SIGTERM");
    story.expect(&mut app.lp, &["signal 15"]);
    assert_eq!(app.run(), "pool@5400 exit1@5400");
    assert!(is_gone(&child));
}

#[test]
fn one_that_ignores_sigterm_gets_sigkill_and_is_reaped_within_the_deadline() {
    for (timeout, term, kill) in [("8000", 7000, 750), ("400", 200, 100)] {
        let mut app = App::new(&[("SHUTDOWN_TIMEOUT_MS", timeout)]);
        let (child, story) = start(&mut app, STUBBORN);
        app.begin();
        expect_signal_in(&mut app, term, "SIGTERM");
        expect_signal_in(&mut app, kill, "SIGKILL");
        story.expect(&mut app.lp, &["signal 9"]);
        assert_eq!(app.run(), format!("exit1@{}", term + kill));
        assert!(is_gone(&child));
    }
}

#[test]
fn a_child_that_the_application_ends_at_the_drain_is_no_failure() {
    let mut app = App::new(&[]);
    let (child, story) = start(&mut app, OBEDIENT);
    app.lifecycle.on_drain(move |_| assert!(child.kill(Signal::TERM)));
    app.begin();
    story.expect(&mut app.lp, &["signal 15"]);
    assert_eq!(app.run(), "exit0@0");
}

#[test]
fn an_unreferenced_child_is_neither_waited_for_nor_signalled() {
    let mut app = App::new(&[]);
    let (child, _) = start(&mut app, OBEDIENT);
    app.job("export", ms(7900));
    app.begin();
    child.unref(&mut app.lp);
    assert_eq!(app.run(), "exit0@7900");
    assert!(child.kill(Signal::KILL));
}

#[test]
fn a_critical_section_puts_the_signal_off_until_after_its_maximum() {
    let mut app = App::new(&[]);
    let (_child, story) = start(&mut app, OBEDIENT);
    app.begin();
    app.advance(6000);
    let section = app.lifecycle.critical_section(&mut app.lp, "update", ms(60_000)).unwrap();
    expect_signal_in(&mut app, 62_600, "SIGTERM");
    story.expect(&mut app.lp, &["signal 15"]);
    drop(section);
    assert_eq!(app.run(), "exit1@68600");
}

#[test]
fn a_resource_can_run_a_child_even_after_the_drain_was_forced() {
    let mut app = App::new(&[]);
    let _stuck = app.lp.guard("stuck");
    let story = Story::default();
    let notes = story.clone();
    app.lifecycle.on_close("disk", move |lp, closing| {
        shell(lp, "exit 0").on_close(move |_, status| {
            notes.add(&describe(status));
            closing.ok();
        });
    });
    app.begin();
    app.advance(6400);
    story.expect(&mut app.lp, &["exit 0"]);
    assert_logged("closed disk");
}

#[test]
fn output_that_a_pause_holds_back_until_the_end_counts_as_cut() {
    let mut app = App::new(&[]);
    let (child, story) = start(&mut app, "echo up; read _; echo unread");
    child.stdout().pause();
    child.stdin().end();
    turn_until(&mut app.lp, |_| is_gone(&child));
    assert_eq!(app.shut_down(), "exit1@7750");
    assert_logged("dropping the unread output of child process");
    assert_eq!(story.0.take(), ["exit 0"]);
}
