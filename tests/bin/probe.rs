//! `lastcall probe`.

use std::net::TcpListener;
use std::process::Command;

use crate::support::assert_has;
use crate::support::process::{Process, lastcall};

#[track_caller]
fn expect(probe: &mut Command, code: i32, text: &str) {
    assert_has(&Process::spawn(probe).expect_exit(code), text);
}

#[test]
fn it_finds_the_server_by_variable_flag_or_url() {
    let (_server, address) = Process::serve(&mut lastcall());
    let port = address.port().to_string();
    for probe in [
        lastcall().arg("probe").env("PORT", &port),
        lastcall().arg("probe").env("LISTEN", format!("0.0.0.0:{port}")),
        lastcall().args(["probe", "--port", &port, "/livez"]),
        lastcall().args(["probe", &format!("http://{address}/livez")]),
        lastcall().args(["probe", &format!("localhost:{port}")]),
    ] {
        expect(probe, 0, "answered 200");
    }
    expect(lastcall().args(["probe", "/nothing", "--port", &port]), 1, "answered 404");
}

#[test]
fn it_reads_only_where_the_server_is_and_a_flag_beats_the_status_variable() {
    let (_server, address) = Process::serve(&mut lastcall());
    let port = address.port().to_string();
    let its = [("SENTRY_DSN", "its own"), ("TRUSTED_PROXIES", "*"), ("LOG_FORMAT", "pretty")];
    expect(lastcall().arg("probe").envs(its).env("LASTCALL_PORT", &port), 0, "answered 200");
    expect(lastcall().args(["probe", "-p", &port]).env("STATUS_LISTEN", "0"), 0, "answered 200");
}

#[test]
fn a_draining_server_is_alive_but_not_ready() {
    let slow_to_stop = ["--drain-delay-ms=600000", "--shutdown-timeout-ms=700000"];
    let (mut server, address) = Process::serve(lastcall().args(slow_to_stop));
    server.signal("TERM");
    server.wait_for("SIGTERM");
    let listen = address.to_string();
    expect(lastcall().arg("probe").env("LISTEN", &listen), 1, "answered 503 draining");
    expect(lastcall().args(["probe", "/livez"]).env("LISTEN", &listen), 0, "answered 200");
}

#[test]
fn silence_fails_with_the_reason() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", silent.local_addr().unwrap());
    expect(lastcall().args(["probe", &url]), 1, "did not finish in time");
}

#[test]
fn what_cannot_be_asked_is_named() {
    expect(lastcall().arg("probe"), 1, "port is not from 1 to 65535");
    expect(lastcall().args(["probe", "ftp://127.0.0.1/"]), 1, "must start with http://");
    expect(lastcall().args(["probe", "/a", "/b"]), 2, "not both \"/a\" and \"/b\"");
}
