//! The corners of a forced exit.

use std::sync::mpsc;

use lastcall::Router;

use crate::support::app::{App, log};
use crate::support::client::{Client, sent};
use crate::support::{HOUR, ms, turn_until};

/// Starts a server with a client whose handler has run. `keep` makes what it then holds for ever.
fn busy_server<T: 'static>(app: &mut App, keep: fn(lastcall::Responder) -> T) -> (Client, T) {
    let (sender, kept) = mpsc::channel();
    let routes = Router::new().get("/", move |_, _, res| sender.send(keep(res)).unwrap());
    let server = app.lifecycle.serve(&mut app.lp, routes).unwrap();
    let (client, mut held) = (sent(server.local_addr(&app.lp).unwrap(), "/"), None);
    turn_until(&mut app.lp, |_| {
        held = kept.try_recv().ok();
        held.is_some()
    });
    (client, held.unwrap())
}

#[test]
fn resources_wait_for_the_last_answers_of_every_server() {
    let mut app = App::new(&[]);
    // Its handler has had a 504 by the end of the drain, so this server is done at once.
    let _quick = busy_server(&mut app, |res| res);
    let _slow = busy_server(&mut app, |res| res.stream());
    app.resource("pool", ms(10));
    assert_eq!(app.shut_down(), "pool@6500 exit1@6510");
}

#[test]
fn a_late_resource_gets_its_time_even_out_of_the_drain_delay() {
    let mut app = App::new(&[("DRAIN_DELAY_MS", "7000")]);
    app.begin();
    app.resource("pool", ms(10));
    assert_eq!(app.run(), "pool@6400 exit0@6410");
}

#[test]
fn what_is_still_open_is_listed_once() {
    let mut app = App::new(&[]);
    app.job("export", HOUR);
    app.job("import", HOUR);
    assert_eq!(app.shut_down(), "exit1@8000");
    assert_eq!(log().matches("still open: export").count(), 1, "{}", log());
}

#[test]
fn a_leftover_handle_is_not_listed_again_as_still_open() {
    let mut app = App::new(&[]);
    app.lp.set_timeout(HOUR, |_| {});
    assert_eq!(app.shut_down(), "exit1@8000");
    assert!(log().contains("still holds the loop") && !log().contains("still open"), "{}", log());
}
