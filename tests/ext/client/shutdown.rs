//! Calls that no request waits for, while the process shuts down.

use std::net::TcpListener;

use lastcall::client::Client;
use lastcall::report::Level;

use super::rig::{OK, Upstream, limits};
use crate::ext::report::collector::Collector;
use crate::support::app::{App, assert_logged, log};
use crate::support::{ms, turn_until};

/// A URL that takes a request and never answers.
fn mute() -> (String, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (format!("http://{}/hook", listener.local_addr().unwrap()), listener)
}

#[test]
fn resources_close_after_a_call_and_after_those_that_its_callback_makes() {
    let (mut app, (url, _listener)) = (App::new(&[]), mute());
    app.resource("database", ms(0));
    let client = Client::new(limits(|limits| limits.total_timeout = ms(100)));
    let (invalid, last) = (client.get("no URL"), client.get(&url));
    let ended = app.trace.noting("ended");
    client.get(&url).send(&mut app.lp, |lp, _| {
        invalid.send(lp, |lp, _| last.send(lp, move |lp, _| ended(lp)));
    });
    assert_eq!(app.shut_down(), "ended@200 database@200 exit0@200");
}

#[test]
fn a_call_that_outlasts_the_drain_is_named() {
    let (mut app, (url, _listener)) = (App::new(&[("SHUTDOWN_TIMEOUT_MS", "1000")]), mute());
    app.resource("database", ms(0));
    Client::new(limits(|_| {})).post(&url).query("key", "secret").send(&mut app.lp, |_, _| {});
    assert_eq!(app.shut_down(), "database@800 exit1@800");
    assert_logged(&format!("forced exit: gave up on call to POST {url}\n"));
}

#[test]
fn so_is_one_that_begins_after_the_exit_is_forced() {
    let (mut app, (url, _listener)) = (App::new(&[]), mute());
    let call = Client::new(limits(|_| {})).post(&url);
    app.lifecycle.on_close("registry", |lp, closing| {
        call.send(lp, |_, _| {});
        closing.ok();
    });
    app.lp.set_immediate(|lp| lp.fatal("oops"));
    assert_eq!(app.run(), "exit1@0");
    drop(app);
    assert_logged(&format!("the call to POST {url} was cut short"));
}

#[test]
fn a_resource_can_make_a_call_as_it_closes() {
    let (mut app, upstream) = (App::new(&[]), Upstream::start(|peer| peer.answer(OK)));
    app.resource("database", ms(0));
    let call = Client::new(limits(|_| {})).post(&upstream.url);
    app.lifecycle.on_close("registry", |lp, closing| {
        call.send(lp, |_, outcome| closing.finish(outcome.map(drop)));
    });
    app.begin();
    turn_until(&mut app.lp, |_| log().contains("closed registry"));
    assert_eq!(app.run(), "database@0 exit0@0");
}

#[test]
fn a_report_holds_back_the_exit_but_no_resource() {
    let collector = Collector::start();
    let mut app = App::new(&[("SENTRY_DSN", &collector.dsn())]);
    app.resource("database", ms(0));
    app.lifecycle.reporter().unwrap().report(&mut app.lp, Level::Error, "oops");
    assert_eq!(app.shut_down(), "database@0 exit0@5000");
}
