//! One connection's life, and the limits on all of them.

use super::App;
use crate::support::assert_has;

#[test]
fn a_connection_that_nobody_holds_ends_when_its_peer_has() {
    let mut app = App::start(&[]);
    assert_eq!(app.send("pid\r\n").finish().rest(), format!("{}\nall heard\n", app.log.id()));
    app.log.wait_for("closed: Ok(())");
    app.stop();
}

#[test]
fn one_that_is_held_can_answer_after_its_peer_has_finished() {
    let mut app = App::start(&[]);
    let mut peer = app.send("later\n");
    assert_eq!(peer.finish().line(), "all heard");
    app.log.wait_for("input ended");
    app.log.signal("USR1");
    assert_eq!(peer.rest(), "late answer\n");
    app.stop();
}

#[test]
fn half_a_line_and_an_endless_one_are_errors_and_not_lines() {
    let mut app = App::start(&[]);
    app.send("t=21.5\nt=2").finish().rest();
    assert_has(&app.log.wait_for("input ended"), "in the middle of a line");
    app.send("x".repeat(70_000) + "\n").rest();
    assert_has(&app.log.wait_for("input ended"), "longer than 64 KiB");
    assert_eq!(app.stop().matches("] line ").count(), 1);
}

#[test]
fn an_idle_connection_is_ended_and_what_crosses_our_fin_is_still_heard() {
    let mut app = App::start(&[]);
    let mut peer = app.send("hurry\n");
    assert_eq!(peer.rest(), "");
    peer.send("crossing\n").finish();
    app.log.wait_for("line crossing");
    app.stop();
}

#[test]
fn input_that_is_paused_outlasts_the_close() {
    let mut app = App::start(&[]);
    let mut peer = app.send("pause\n");
    assert_eq!(peer.rest(), "");
    peer.send("kept\n").finish();
    app.log.signal("TERM");
    app.log.wait_for("line kept");
    app.expect_clean_exit();
}

#[test]
fn at_max_connections_a_newcomer_waits_for_a_place() {
    let mut app = App::start(&[("MAX_CONNECTIONS", "1")]);
    let (mut first, mut second) = (app.send("pid\n"), app.send("pid\n"));
    app.log.wait_for("MAX_CONNECTIONS is reached");
    let pid = first.line();
    first.finish().rest();
    assert_eq!(second.line(), pid);
    drop(second);
    app.stop();
}

#[test]
fn peers_that_read_nothing_or_never_end_a_line_are_held_to_the_memory_bound() {
    let mut app = App::start(&[("MAX_BUFFERED_BYTES", "1MB")]);
    let stalled = [(); 2].map(|()| app.send("flood\n"));
    app.log.wait_for("the server is out of memory");
    app.send("x".repeat(30_000));
    app.log.wait_for("no room for a long line");
    assert_eq!(app.send("pid\n").line(), app.log.id().to_string());
    drop(stalled);
    app.stop();
}
