//! A stream that is over keeps neither its listeners nor the shutdown waiting.

use std::cell::Cell;
use std::rc::Rc;

use lastcall::{Handler, Plan, Router, with_state};

use crate::http::rig::{Rig, post_head};
use crate::support::client::get;

#[test]
fn an_endless_body_whose_client_has_left_does_not_hold_the_shutdown() {
    let rig = Rig::new();
    let peer = rig.send(get("/hold"));
    let writer = rig.take_held().stream();
    writer.on_server_close(|_, writer| writer.end());
    drop(peer);
    rig.until(|| writer.write("tick").is_err());
    assert!(writer.signal().is_aborted());
    rig.close();
    assert_eq!(rig.finish(), 0);
}

#[test]
fn a_drain_listener_that_comes_too_late_does_not_keep_its_writer() {
    let rig = Rig::new();
    let _peer = rig.send(get("/hold"));
    rig.advance(5_000);
    let writer = rig.take_held().stream();
    writer.clone().on_server_close(move |_, _| writer.end());
    rig.close();
    assert_eq!(rig.finish(), 0);
}

#[test]
fn the_end_of_a_body_drops_the_abort_listeners_that_hold_its_writer() {
    let (rig, state) = (Rig::new(), Rc::new(()));
    let mut peer = rig.send(get("/hold"));
    let writer = rig.take_held().stream();
    let captured = (writer.clone(), state.clone());
    writer.signal().on_abort(move |_, _| drop(captured));
    writer.end();
    drop(writer);
    peer.expect(200, "");
    assert_eq!(Rc::strong_count(&state), 1);
}

#[test]
fn both_bodies_hear_that_their_server_was_destroyed() {
    let is_cut = Rc::new(Cell::new(false));
    let both = with_state(&is_cut, |is_cut, _, _, res| {
        let (is_cut, input, output) = (is_cut.clone(), res.request_body(), res.stream());
        input.on_end(move |_, ended| is_cut.set(ended.is_err() && output.is_closed()));
    });
    let rig = Rig::with_routes(Router::new().route("POST", "/", both.with_plan(Plan::stream())));
    let _peer = rig.send(post_head("/", "Content-Length: 9") + "half");
    rig.tell(|server, lp| lp.destroy(server));
    assert!(is_cut.get());
}
