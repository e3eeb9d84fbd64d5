//! Each contender, started and asked for its routes.

#[path = "../../twin/tests/checks/mod.rs"]
mod checks;

use std::io::{BufRead, BufReader, Write, read_to_string};
use std::net::Shutdown;
use std::process::Command;
use std::thread;
use std::time::Duration;

use checks::Subject;
use process_rig::{Port, Process, http};

const APP: &str = env!("CARGO_BIN_EXE_lastcall-app");
const FLOOR: &str = env!("CARGO_BIN_EXE_floor");

#[test]
fn lastcall_has_the_routes_of_the_hyper_app() {
    let subject = Subject::start(&mut Command::new(APP));
    subject.check_demo_routes();
    subject.check_extra_routes();
    subject.check_websocket();
    subject.check_events_and_stop();
}

#[test]
#[ignore = "needs openssl"]
fn lastcall_speaks_tls() {
    checks::check_tls(APP);
}

#[test]
fn may_minihttp_has_one_route() {
    let subject = Subject::start(&mut Command::new(env!("CARGO_BIN_EXE_may-minihttp")));
    assert_eq!(subject.get("/missing").0, 404);
    subject.stop();
}

#[test]
fn tiny_http_answers_while_a_handler_waits() {
    let subject = Subject::start(&mut Command::new(env!("CARGO_BIN_EXE_tiny-http")));
    let mut waiting = subject.connect();
    waiting.write_all(b"GET /slow?ms=600000 HTTP/1.1\r\nHost: a\r\n\r\n").unwrap();
    subject.check_slow();
    subject.stop();
}

#[test]
fn the_floor_closes_when_asked_and_on_any_other_request() {
    let subject = Subject::start(&mut Command::new(FLOOR));
    let response = subject.until_closed("GET / HTTP/1.1\r\nconnection: Close\r\n\r\n");
    assert!(response.ends_with("\r\n\r\nok\n"), "{response}");
    assert_eq!(subject.until_closed("GET /missing HTTP/1.1\r\n\r\n"), "");
    subject.stop();
}

/// So many that heads are split between reads, and that the answers are more than a socket holds.
#[test]
fn the_floor_answers_all_of_a_long_pipeline() {
    const REQUESTS: usize = 100_000;
    let subject = Subject::start(&mut Command::new(FLOOR));
    let stream = subject.connect();
    thread::scope(|scope| {
        let requests = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n".repeat(REQUESTS);
        let mut writer = &stream;
        scope.spawn(move || writer.write_all(&requests).unwrap());
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        assert_eq!(lines.filter(|line| line == "ok").take(REQUESTS).count(), REQUESTS);
    });
}

#[test]
fn both_echo_servers_send_everything_back_and_close() {
    const PATIENCE: Duration = Duration::from_secs(30);
    for program in [env!("CARGO_BIN_EXE_lastcall-echo"), env!("CARGO_BIN_EXE_tokio-echo")] {
        let port = Port::reserve().unwrap();
        let server = Process::spawn(Command::new(program).env("PORT", port.number().to_string()));
        let server = server.unwrap();
        server.log.wait_for("listening on", PATIENCE).unwrap();
        let mut stream = http::connect(port.address(), PATIENCE).unwrap();
        let message = "0123456789".repeat(1000);
        stream.write_all(message.as_bytes()).unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        assert_eq!(read_to_string(stream).unwrap(), message);
    }
}

#[test]
#[ignore = "needs node"]
fn node_has_the_demo_routes() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/server.mjs");
    let subject = Subject::start(Command::new("node").arg(script));
    subject.check_demo_routes();
    subject.stop();
}
