//! Time that another callback has taken does not come out of a request's. On the real clock.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::thread::sleep;
use std::time::Instant;

use lastcall::{Limits, Listener, Loop, Router, Server};

use crate::support::client::{Client, get};
use crate::support::{ms, turn_until};

#[test]
fn a_deadline_counts_from_the_real_time_after_a_slow_observer() {
    let mut limits = Limits::default();
    limits.deadline = Some(ms(100));
    let (observer_returned, timed_out) = (Rc::new(Cell::new(None)), Rc::new(Cell::new(None)));
    let (returned, ended, mut held) = (observer_returned.clone(), timed_out.clone(), Vec::new());
    let routes =
        Router::new().get("/", |_, _, res| res.end()).get("/hold", move |_, _, res| held.push(res));
    let mut lp = Loop::new().unwrap();
    let server = Server::start(&mut lp, Listener::bind("0").unwrap(), limits, routes).unwrap();
    server.on_complete(&mut lp, move |_, done| match done.status {
        Some(504) => ended.set(Some(Instant::now())),
        _ => {
            sleep(ms(150));
            returned.set(Some(Instant::now()));
        }
    });
    let mut client = Client::connect(server.local_addr(&lp).unwrap());
    client.send(get("/") + &get("/hold"));
    turn_until(&mut lp, |_| timed_out.get().is_some());
    let allowed = timed_out.get().unwrap() - observer_returned.get().unwrap();
    assert!(allowed >= ms(100), "{allowed:?}");
}

#[test]
fn a_pipeline_of_slow_requests_holds_up_another_client_for_one_of_them() {
    let served = Rc::new(RefCell::new(Vec::new()));
    let record = served.clone();
    let routes = Router::new().get("/{name}", move |_, req, res| {
        sleep(ms(5));
        record.borrow_mut().push(req.path().to_owned());
        res.end();
    });
    let mut lp = Loop::new().unwrap();
    let listeners = Listener::bind("0").unwrap();
    let server = Server::start(&mut lp, listeners, Limits::default(), routes).unwrap();
    let mut clients = [(); 2].map(|()| Client::connect(server.local_addr(&lp).unwrap()));
    clients[0].send(get("/greedy").repeat(20));
    clients[1].send(get("/modest"));
    turn_until(&mut lp, |_| served.borrow().len() == 21);
    let place = served.borrow().iter().position(|path| path == "/modest");
    assert!(place.is_some_and(|place| place <= 1), "{place:?}");
}
