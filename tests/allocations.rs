//! A request that is answered at once allocates nothing.
//!
//! A process has one global allocator, so these tests have a process to themselves.

#![allow(unsafe_code, reason = "counting allocations takes a global allocator")]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use lastcall::{Handler, Loop, Router, Server};
use support::client::{Client, get, post};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does all the work. `realloc` defaults to these two.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// What the loop allocates to serve `wire`, which is `requests` requests, once it is warm.
fn allocations(wire: &str, requests: usize) -> usize {
    let routes = Router::new()
        .get("/", |_, _, res| res.text("ok\n"))
        .get("/users/{id}", |_, req, res| res.text(req.param("id").unwrap()))
        .get("/search", |_, req, res| res.status(201).json(req.query("q").unwrap()))
        .post("/echo", |_, req, res| res.bytes(req.body()))
        .get("/formatted", |_, req, res| res.text(format!("{req:?}")))
        .mount("/api", Router::new().get("/users/{id}", |_, req, res| res.text(req.route_path())))
        .wrap(|lp, req, res, next| next.call(lp, req, res.header("X-Frame-Options", "DENY")));
    let mut lp = Loop::with_manual_clock().unwrap();
    let server = Server::listen(&mut lp, "127.0.0.1:0", routes).unwrap();
    let completed = Rc::new(Cell::new(0));
    let count = completed.clone();
    server.on_complete(&mut lp, move |_, _| count.set(count.get() + 1));

    let mut client = Client::connect(server.local_addr(&lp).unwrap());
    let mut round = || {
        client.send(wire);
        let (before, deadline) = (ALLOCATIONS.get(), std::time::Instant::now() + support::PATIENCE);
        completed.set(0);
        while completed.get() < requests {
            assert!(std::time::Instant::now() < deadline, "not answered");
            lp.run_for(Duration::ZERO).unwrap();
        }
        let allocated = ALLOCATIONS.get() - before;
        (0..requests).for_each(|_| assert!(client.response().status < 300));
        allocated
    };
    let _warming_up = [round(), round()];
    (0..20).map(|_| round()).sum()
}

#[test]
fn none_for_a_request_answered_at_once() {
    let chunked =
        "POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
    for wire in [
        get("/"),
        get("/users/42"),
        get("/api/users/42"),
        get("/search?q=1"),
        post("/echo", "hi"),
        chunked.into(),
    ] {
        assert_eq!(allocations(&wire, 1), 0, "{wire}");
    }
}

#[test]
fn none_for_a_pipelined_batch() {
    assert_eq!(allocations(&(get("/") + &get("/search?q=1")).repeat(8), 16), 0);
}

#[test]
fn the_count_sees_a_handlers_own() {
    assert!(allocations(&get("/formatted"), 1) >= 20);
}
