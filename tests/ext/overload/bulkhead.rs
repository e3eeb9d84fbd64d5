//! Bulkheads around a dependency and around a route.

use std::io::Write;
use std::sync::mpsc;
use std::thread;

use lastcall::overload::{Bulkhead, BulkheadLimits};
use lastcall::testing::TestClient;
use lastcall::{AbortController, AbortSignal, Loop, Router, handler};

use crate::support::client::{Client, Response, get};
use crate::support::process::{Process, program};
use crate::support::{HOUR, PATIENCE, Trace, assert_has, ms, traced_loop};

/// Runs one at a time, and lets each wait for a second.
fn with_queue(lp: &Loop, max_waiting: usize) -> Bulkhead {
    let mut limits = BulkheadLimits::default();
    (limits.max_running, limits.max_waiting) = (1, max_waiting);
    Bulkhead::with_limits(lp, "db", limits)
}

struct Calls {
    lp: Loop,
    trace: Trace,
    bulkhead: Bulkhead,
}

impl Calls {
    fn new(max_waiting: usize) -> Calls {
        let (lp, trace) = traced_loop();
        Calls { bulkhead: with_queue(&lp, max_waiting), lp, trace }
    }

    fn call(&mut self, name: &'static str, takes_ms: u64) {
        let never = AbortController::new(&self.lp).signal();
        self.call_until(name, takes_ms, &never);
    }

    fn call_until(&mut self, name: &'static str, takes_ms: u64, signal: &AbortSignal) {
        let trace = self.trace.clone();
        self.bulkhead.acquire(&mut self.lp, signal, move |lp, permit| match permit {
            Ok(permit) => {
                trace.note(lp, name);
                lp.set_timeout(ms(takes_ms), |_| drop(permit));
            }
            Err(error) => trace.note(lp, format_args!("{name}:{:?}", error.kind())),
        });
    }

    fn run(&mut self) -> String {
        let notes = self.trace.run(&mut self.lp);
        assert_has(&format!("{:?}", self.bulkhead), "running: 0, waiting: 0");
        notes
    }
}

#[test]
fn waiters_run_in_order_and_the_excess_is_refused_at_once() {
    let mut calls = Calls::new(2);
    for name in ["a", "b", "c", "d"] {
        calls.call(name, 100);
    }
    assert_eq!(calls.trace.take(), "", "only the loop calls back");
    assert_eq!(calls.run(), "a@0 d:Full@0 b@100 c@200 exit0@300");
}

#[test]
fn a_waiter_leaves_when_it_is_aborted_or_has_waited_too_long() {
    let mut calls = Calls::new(2);
    let signal = AbortSignal::timeout(&mut calls.lp, ms(50));
    calls.call("a", 1020);
    calls.call_until("b", 100, &signal);
    calls.call("c", 100);
    calls.lp.run_for(ms(60)).unwrap();
    calls.call("d", 100);
    assert_eq!(calls.run(), "a@0 b:Aborted(TimedOut)@50 c:TimedOut@1000 d@1020 exit0@1120");
}

#[test]
fn a_permit_on_its_way_to_a_waiter_is_neither_stolen_nor_lost() {
    let mut calls = Calls::new(2);
    let (permit, controller) = (calls.bulkhead.try_acquire(), AbortController::new(&calls.lp));
    calls.call_until("a", 100, &controller.signal());
    calls.call("b", 100);
    drop(permit);
    controller.abort(lastcall::AbortReason::Cancelled);
    assert_eq!(calls.bulkhead.try_acquire().unwrap_err().to_string(), "the db bulkhead is full");
    assert_eq!(calls.run(), "a:Aborted(Cancelled)@0 b@0 exit0@100");
}

fn route(lp: &mut Loop, bulkhead: &Bulkhead) -> TestClient {
    let slow = handler(|lp, req, res| {
        let time: u64 = req.parse_param("ms")?;
        lp.set_timeout(ms(time), |_| res.text("done"));
        Ok(())
    });
    TestClient::new(lp, Router::new().route("GET", "/{ms}", bulkhead.around(slow))).unwrap()
}

#[test]
fn a_route_keeps_its_permit_after_a_504_until_the_work_ends() {
    let (mut lp, _) = traced_loop();
    let bulkhead = with_queue(&lp, 0);
    let client = route(&mut lp, &bulkhead);
    assert_eq!(client.get(&mut lp, "/60000").unwrap().status(), 504);
    assert_eq!(client.get(&mut lp, "/1").unwrap().status(), 503);
    lp.run_for(HOUR).unwrap();
    for (target, status) in [("/1", 200), ("/soon", 400), ("/1", 200)] {
        assert_eq!(client.get(&mut lp, target).unwrap().status(), status);
    }
    assert_has(&format!("{bulkhead:?}"), "running: 0,");
}

#[test]
fn a_request_waits_its_turn_with_its_parameters() {
    let (mut lp, _) = traced_loop();
    let bulkhead = with_queue(&lp, 1);
    let (client, permit) = (route(&mut lp, &bulkhead), bulkhead.try_acquire());
    lp.set_timeout(ms(1500), |_| drop(permit));
    assert_eq!(client.get(&mut lp, "/1").unwrap().text(), "waited too long at the db bulkhead\n");
    assert_eq!(client.get(&mut lp, "/1").unwrap().text(), "done");
}

/// The five are held until `/release`, so the refusals cannot have waited for them.
#[test]
fn of_50_slow_requests_5_run_and_45_are_refused_while_other_routes_answer() {
    let (server, address) = Process::serve(program(env!("CARGO_BIN_EXE_test-app")).arg("bulkhead"));
    let (sender, responses) = mpsc::channel();
    for _ in 0..50 {
        let (Client { mut stream }, sender) = (Client::connect(address), sender.clone());
        stream.get_mut().write_all(get("/held").as_bytes()).unwrap();
        thread::spawn(move || sender.send(Response::read(&mut stream).unwrap()));
    }
    let next = || responses.recv_timeout(PATIENCE).unwrap();
    for refused in [(); 45].map(|()| next()) {
        assert_eq!((refused.status, refused.header("retry-after")), (503, Some("1")));
        assert_eq!(refused.text(), "the reports bulkhead is full\n");
    }
    let mut other = Client::connect(address);
    assert_eq!(other.get("/readyz").status, 200);
    assert_eq!(other.get("/release").text(), "5 were running");
    assert_eq!([(); 5].map(|()| next().status), [200; 5]);
    server.signal("TERM");
    server.expect_exit(0);
}
