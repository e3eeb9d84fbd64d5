//! Each example, run as its own comment says to.

use std::process::Command;

use crate::support::assert_has;
use crate::support::client::{Client, get, post};
use crate::support::process::{Process, example};

const GRACEFUL_STEPS: &str =
    "SIGINT: shutting down\nserver closed\npool closed\nthe loop has ended: exit code 0";

#[test]
fn hello_greets_and_stops_on_ctrl_c() {
    let (server, address) = Process::serve(&mut example("hello"));
    assert_eq!(Client::connect(address).get("/").text(), "hello\n");
    assert_eq!(Client::connect(address).get("/hello/Zo%C3%AB").text(), "hello, Zoë\n");
    server.signal("INT");
    server.expect_exit(0);
}

#[test]
fn graceful_finishes_the_request_then_closes_the_pool_then_runs_empty() {
    let (server, address) = Process::serve(&mut example("graceful"));
    let mut client = Client::connect(address);
    assert_eq!(client.get("/readyz").text(), "ready\n");
    server.signal_with("INT", || client.send(get("/slow")));
    let response = client.response();
    assert_eq!((response.text(), response.closes()), ("slow result\n", true));
    client.expect_eof();
    assert_has(&server.expect_exit(0), GRACEFUL_STEPS);
}

#[test]
#[ignore = "needs node"]
fn gracefuls_node_twin_takes_the_same_steps() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/graceful.mjs");
    let (mut server, address) = Process::serve(Command::new("node").arg(script).env("PORT", "0"));
    let mut client = Client::connect(address);
    // Node drops a request that it has not read yet. The first answer shows that it has read both.
    assert_eq!(client.send(get("/readyz") + &get("/slow")).response().text(), "ready\n");
    server.signal("INT");
    server.wait_for("shutting down");
    assert_eq!(client.response().text(), "slow result\n");
    // Node would hold the exit for this connection until its keep-alive timeout.
    drop(client);
    assert_has(&server.expect_exit(0), GRACEFUL_STEPS);
}

#[test]
fn notes_keeps_notes_and_closes_its_store_last() {
    let (server, address) = Process::serve(&mut example("notes"));
    let ask = |request: String| Client::connect(address).send(request).response();
    let milk = r#"{"id":1,"text":"buy milk"}"#;

    let created = ask(post("/notes", r#"{"text": "buy milk"}"#));
    assert_eq!((created.status, created.header("location")), (201, Some("/notes/1")));
    assert_eq!(created.header("cache-control"), Some("no-store"));
    assert_eq!(ask(post("/notes", r#"{"text": "call home"}"#)).status, 201);
    assert_eq!(ask(get("/notes/1")).text(), milk);
    assert_eq!(ask(get("/notes?containing=buy+milk")).text(), format!("[{milk}]"));
    for (request, status) in [
        (get("/notes/1").replace("GET", "DELETE"), 204),
        (get("/notes/1"), 404),
        (post("/notes", "{"), 400),
        (post("/notes", "[1]"), 422),
        (post("/notes", &"x".repeat(5000)), 413),
    ] {
        assert_eq!(ask(request.clone()).status, status, "{request}");
    }
    server.signal("TERM");
    assert_has(&server.expect_exit(0), "the store held 1 notes");
}
