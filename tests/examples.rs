//! Each example, run as its own comment says to.

mod support;

use support::assert_has;
use support::client::{Client, get, post};
use support::process::{Process, example};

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
    let steps =
        "SIGINT: shutting down\nserver closed\npool closed\nthe loop has ended: exit code 0";
    assert_has(&server.expect_exit(0), steps);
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
