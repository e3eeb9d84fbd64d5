//! The sequence with servers on real sockets.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc;

use lastcall::{HandleKind, Router, Server, ShutdownReason};

use crate::support::app::{App, assert_logged, follow_log};
use crate::support::client::{Client, get};
use crate::support::{HOUR, assert_has, ms, turn_until};

/// Answers after `ms`, and holds a guard until then.
fn routes() -> Router {
    Router::new().get("/{ms}", |lp, req, res| {
        let (delay, guard) = (ms(req.param("ms").unwrap().parse().unwrap()), lp.guard("handler"));
        lp.set_timeout(delay, |_| {
            res.text("done");
            drop(guard);
        });
    })
}

fn serve(app: &mut App) -> (Server, SocketAddr) {
    let server = app.lifecycle.serve(&mut app.lp, routes()).unwrap();
    (server, server.local_addr(&app.lp).unwrap())
}

fn start_request(app: &mut App, address: SocketAddr, target: &str) -> Client {
    let mut client = Client::connect(address);
    client.send(get(target));
    turn_until(&mut app.lp, |lp| lp.active_handles().iter().any(|it| it.kind == HandleKind::Guard));
    client
}

#[test]
fn a_request_accepted_during_the_delay_is_finished_before_resources_close() {
    let mut app = App::new(&[("DRAIN_DELAY_MS", "500")]);
    let (server, address) = serve(&mut app);
    app.resource("pool", ms(100));
    app.begin();
    app.advance(499);
    let mut client = start_request(&mut app, address, "/1001");
    app.advance(1001);
    assert_logged("GET /1001");
    let response = client.response();
    assert_eq!((response.text(), response.closes()), ("done", true));
    client.expect_eof();
    turn_until(&mut app.lp, |lp| server.connections(lp) == 0);
    assert_eq!(app.run(), "pool@1500 exit0@1600");
}

#[test]
fn a_request_that_outlasts_the_drain_gets_504_and_resources_still_close() {
    let mut app = App::new(&[("DEADLINE_MS", "0")]);
    let (server, address) = serve(&mut app);
    app.resource("pool", ms(100));
    let mut client = start_request(&mut app, address, "/3600000");
    app.begin();
    app.advance(6399);
    assert_eq!(app.trace.take(), "");
    app.advance(1);
    assert_eq!(client.response().status, 504);
    drop(client);
    turn_until(&mut app.lp, |lp| server.connections(lp) == 0);
    assert_eq!(app.run(), "pool@6400 exit1@6500");
    assert_logged("forced exit: requests cut short: 1");
}

#[test]
fn an_unreferenced_server_is_drained_all_the_same() {
    let mut app = App::new(&[]);
    let (server, _) = serve(&mut app);
    app.lp.unref(server);
    app.resource("pool", ms(100));
    assert_eq!(app.run(), "pool@20 exit0@120");
}

#[test]
fn a_server_started_at_any_step_catches_up() {
    for (started_at, expected) in
        [(100, "pool@600 exit0@700"), (590, "pool@610 exit0@710"), (650, "pool@600 exit0@700")]
    {
        let mut app = App::new(&[("DRAIN_DELAY_MS", "500")]);
        app.job("export", ms(600));
        app.resource("pool", ms(100));
        app.begin();
        app.advance(started_at);
        app.lifecycle.serve(&mut app.lp, routes()).unwrap();
        assert_eq!(app.run(), expected);
    }
}

#[test]
fn a_failed_bind_names_the_address_and_closes_what_was_opened() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let mut app = App::new(&[("LISTEN", &address), ("DRAIN_DELAY_MS", "500")]);
    app.resource("pool", ms(100));
    app.lp.set_timeout(HOUR, |_| {});

    let error = app.lifecycle.serve(&mut app.lp, routes()).unwrap_err();
    assert_has(&error.to_string(), &address);
    assert_eq!(app.trace.take(), "pool@0");
    assert_eq!(app.lifecycle.shutdown_reason(), Some(ShutdownReason::FailedStart));
    assert_eq!(app.run(), "exit1@100");
}

#[test]
fn the_listener_is_closed_by_the_time_the_log_says_so() {
    let mut app = App::new(&[]);
    let (_, address) = serve(&mut app);
    let (sender, attempts) = mpsc::channel();
    follow_log(move |line| {
        if line.contains("closed the listener") {
            sender.send(Client::try_connect(address).err().map(|error| error.kind())).unwrap();
        }
    });
    app.shut_down();
    assert_eq!(attempts.try_recv(), Ok(Some(ErrorKind::ConnectionRefused)));
}
