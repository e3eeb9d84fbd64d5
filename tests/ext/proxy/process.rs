//! The settings, the access log and the probe.

use std::io::{BufReader, Write};
use std::os::unix::net::UnixStream;

use super::protocol::V1;
use crate::support::assert_has;
use crate::support::client::{Client, Response};
use crate::support::folder::{Folder, listen_on};
use crate::support::process::{Process, lastcall, output_of};

fn forwarded(start: &str, more: &str) -> String {
    format!("{start} HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 203.0.113.9\r\n{more}\r\n")
}

#[test]
fn the_access_log_has_the_real_client_of_refused_requests_too() {
    let settings = [("ACCESS_LOG", "1"), ("TRUSTED_PROXIES", "127.0.0.0/8")];
    let (mut server, address) = Process::serve(lastcall().envs(settings));
    for (start, more, status) in [
        ("GET /slow?ms=1", "", 200),
        ("GET /absent", "", 404),
        ("POST /echo", "Content-Length: 999999999\r\n", 413),
    ] {
        assert_eq!(Client::connect(address).send(forwarded(start, more)).response().status, status);
        assert_has(&server.wait_for(start), &format!(" 203.0.113.9 \"{start}\" {status}"));
    }
}

#[test]
fn even_a_request_that_cannot_be_parsed_is_logged_with_the_address_in_its_proxy_header() {
    let settings = [("TRUSTED_PROXIES", "127.0.0.1"), ("PROXY_PROTOCOL", "1")];
    let mut command = lastcall();
    command.envs(settings).env("ACCESS_LOG", "1").env("LOG_FORMAT", "json");
    let (mut server, address) = Process::serve(&mut command);
    assert_eq!(Client::connect(address).send(V1).send("?\r\n\r\n").response().status, 400);
    assert_has(&server.wait_for("refused"), r#""peer":"192.0.2.1:4711""#);
}

#[test]
fn a_unix_socket_is_trusted_only_by_name() {
    for (trusted, client) in [("unix", "203.0.113.9"), ("0.0.0.0/0, ::/0", "-")] {
        let folder = Folder::new();
        let mut command = lastcall();
        command.env("LISTEN", listen_on(&folder.join("socket"))).env("ACCESS_LOG", "1");
        let mut server = Process::spawn(command.env("TRUSTED_PROXIES", trusted));
        server.wait_for("listening on");
        let mut socket = UnixStream::connect(folder.join("socket")).unwrap();
        socket.write_all(forwarded("GET /", "").as_bytes()).unwrap();
        assert_eq!(Response::read(&mut BufReader::new(socket)).unwrap().status, 200);
        assert_has(&server.wait_for("GET /"), &format!(" {client} \"GET /\""));
    }
}

#[test]
fn settings_that_cannot_work_exit_2() {
    for (name, value, error) in [
        ("TRUSTED_PROXIES", "::1,everyone", "TRUSTED_PROXIES cannot be \"everyone\""),
        ("PROXY_PROTOCOL", "1", "TRUSTED_PROXIES must say who sends it"),
        ("PROXY_PROTOCOL", "socks5", "PROXY_PROTOCOL cannot be \"socks5\""),
    ] {
        assert_has(&Process::spawn(lastcall().env(name, value)).expect_exit(2), error);
        let mut app = crate::support::process::program(env!("CARGO_BIN_EXE_test-app"));
        assert_has(&Process::spawn(app.arg("tolerant").env(name, value)).expect_exit(2), error);
    }
}

#[test]
fn a_program_honours_the_settings_with_no_call_of_its_own() {
    let mut app = crate::support::process::program(env!("CARGO_BIN_EXE_test-app"));
    app.arg("tolerant").envs([("TRUSTED_PROXIES", "127.0.0.1"), ("PROXY_PROTOCOL", "1")]);
    let (mut server, address) = Process::serve(&mut app);
    assert_eq!(Client::connect(address).send(V1).get("/readyz").status, 200);
    assert_has(&server.wait_for("GET /readyz"), "192.0.2.1");
}

#[test]
fn the_probe_sends_a_proxy_header_only_if_the_server_expects_one_from_it() {
    for trusted in ["127.0.0.1", "10.0.0.0/8"] {
        let settings = [("TRUSTED_PROXIES", trusted), ("PROXY_PROTOCOL", "1")];
        let (_server, address) = Process::serve(lastcall().envs(settings));
        let mut probe = lastcall();
        probe.arg("probe").envs(settings).env("LISTEN", format!("http://{address}"));
        assert_eq!(String::from_utf8_lossy(&output_of(&mut probe).stdout), "answered 200\n");
    }
}
