//! What the lines say, as text and as JSON.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::client::{Client, get};
use crate::support::process::{Process, example, lastcall, unread};
use crate::support::{PATIENCE, assert_has};

/// Quotes, a backslash, and three characters that some readers take for the end of a line.
const AWKWARD: &str = "/?q=\"\\é\u{85}\u{2028}\u{2029}";

fn digits_to_zero(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "0")
}

fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))
}

#[test]
fn a_text_line_has_the_whole_time_and_quotes_what_the_client_sent() {
    let (mut server, address) = Process::serve(lastcall().env("ACCESS_LOG", "1"));
    let mut client = Client::connect(address);
    client.get(AWKWARD);
    let line = server.wait_for("GET");
    assert!(digits_to_zero(&line).starts_with("0000-00-00T00:00:00.000Z INFO  "), "{line}");
    let peer = client.stream.get_ref().local_addr().unwrap();
    assert_has(&line, &format!(r#" {peer} "GET /?q=\"\\é\u0085\u2028\u2029" 200 3 "#));
    assert!(line.ends_with("ms answered"), "{line}");

    client.send("not http\r\n\r\n");
    assert_has(&server.wait_for("refused"), &format!("{peer} \"-\" 400 "));
}

#[test]
fn every_json_line_parses_and_a_request_has_its_parts() {
    let mut command = lastcall();
    command.env("LOG_FORMAT", " JSON ").args(["--access-log", "true", "--rust-log", "debug"]);
    let (mut server, address) = Process::serve(&mut command);
    Client::connect(address).get(AWKWARD);
    let line = parse(&server.wait_for("lastcall::access"));
    let parts = ["level", "method", "url", "status", "bytes", "ending"].map(|name| &line[name]);
    assert_eq!(json!(parts), json!(["INFO", "GET", AWKWARD, 200, 3, "answered"]));
    assert!(line["duration_ms"].is_number() && line["peer"].is_string(), "{line}");

    Client::connect(address).send(get("/slow?ms=60000"));
    let line = parse(&server.wait_for("lastcall::access"));
    assert_eq!(json!([line["status"], line["ending"]]), json!([null, "cut:client_left"]));

    server.signal("TERM");
    let lines: Vec<Value> = server.expect_exit(0).lines().map(parse).collect();
    assert_eq!(lines.last().unwrap()["message"], "exit code 0");
    for line in lines {
        assert_eq!(digits_to_zero(line["time"].as_str().unwrap()), "0000-00-00T00:00:00.000Z");
    }
}

#[test]
fn requests_are_logged_only_when_asked_for_and_then_at_any_level() {
    for (access_log, expected) in [("0", 0), ("1", 1)] {
        let mut command = lastcall();
        command.env("ACCESS_LOG", access_log).env("RUST_LOG", "warn,lastcall::shutdown=info");
        let (server, address) = Process::serve(&mut command);
        Client::connect(address).get("/livez");
        server.signal("TERM");
        let log = server.expect_exit(0);
        assert_eq!(log.matches("/livez").count(), expected, "{log}");
        assert!(!log.contains("exit code"), "{log}");
    }
}

#[test]
fn a_panic_and_its_backtrace_are_json_too() {
    let mut command = lastcall();
    command.env("LOG_FORMAT", "json").env("LASTCALL_FAULTS", "1").env("RUST_BACKTRACE", "1");
    let (server, address) = Process::serve(&mut command);
    assert_eq!(Client::connect(address).get("/panic").status, 500);
    let log = server.expect_exit(1);
    let lines = log.lines().map(parse).filter(|line| line["target"] == "lastcall::panic");
    let messages: Vec<String> = lines.map(|line| line["message"].to_string()).collect();
    assert_has(&messages[0], "/panic was requested (at src/bin/lastcall/faults.rs:");
    assert_has(&messages[1..].concat(), "faults::panic");
}

#[test]
fn a_file_is_appended_to() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("log-{}", std::process::id()));
    fs::write(&path, "an earlier line\n").unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = lastcall();
    command.env("LISTEN", taken.local_addr().unwrap().to_string());
    command.stderr(fs::File::options().append(true).open(&path).unwrap());
    assert_eq!(unread(&mut command).wait(PATIENCE).unwrap().status.code(), Some(1));
    let log = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    assert!(log.starts_with("an earlier line\n") && log.ends_with("another port\n"), "{log}");
}

#[test]
fn the_librarys_logger_reads_the_same_variables() {
    let (server, _) = Process::serve(example("notes").env("LOG_FORMAT", "json"));
    server.signal("TERM");
    let log = server.expect_exit(0);
    assert!(log.lines().map(parse).any(|line| line["message"] == "the store held 0 notes"));

    let log = Process::spawn(example("notes").env("LOG_FORMAT", "xml")).expect_exit(2);
    assert_has(&log, "LOG_FORMAT cannot be \"xml\": it takes text or json");
}
