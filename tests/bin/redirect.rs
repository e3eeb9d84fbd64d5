//! `--redirect-to-https`.

use std::net::SocketAddr;

use crate::ext::tls::authority::{Authority, serve_https};
use crate::support::assert_has;
use crate::support::client::{Client, Response};
use crate::support::process::{Process, lastcall, output_of};

const FLAGS: [&str; 3] = ["--redirect-to-https", "--listen", "0,http://127.0.0.1:0"];

fn ask(address: SocketAddr, head: &str) -> Response {
    Client::connect(address).send(format!("{head}\r\n\r\n")).response()
}

#[test]
#[ignore = "needs openssl"]
fn a_plain_request_is_sent_to_the_same_place_over_tls() {
    let ca = Authority::new();
    ca.write("page", "secure");
    let mut command = ca.lastcall();
    let (mut server, secure) = serve_https(command.arg(&ca.0.0).args(FLAGS).args(["-H", "A: b"]));
    let (plain, port) = (server.next_address(), secure.port());
    for (head, url) in [
        ("GET /a%20b?c=d HTTP/1.1\r\nHost: a.test:81", format!("a.test:{port}/a%20b?c=d")),
        ("PUT /a HTTP/1.1\r\nHost: [::1]:81\r\nContent-Length: 9", format!("[::1]:{port}/a")),
        ("GET http://b.test:81?q HTTP/1.1\r\nHost: a.test", format!("b.test:{port}/?q")),
        // Port 80 is not ours, so something maps the ports.
        ("GET //b.test/ HTTP/1.1\r\nHost: a.test", "a.test//b.test/".into()),
        ("OPTIONS * HTTP/1.1\r\nHost: [::1]", "[::1]/".into()),
        (
            "GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-Proto: https\r\nX-Forwarded-Host: b",
            "a/".into(),
        ),
    ] {
        let (response, url) = (ask(plain, head), format!("https://{url}"));
        assert_eq!((response.status, response.header("location")), (308, Some(&*url)));
        assert_eq!(response.header("a"), Some("b"));
    }
    for host in ["", "Host:", "Host: a@b", "Host: a%2fb", "Host: a;b", "Host: [a]", "Host: a/b"] {
        let response = ask(plain, format!("GET / HTTP/1.0\r\n{host}").trim_end());
        assert_eq!((response.status, response.header("location")), (400, None), "{host}");
    }
    assert_eq!(Client::connect(plain).get("/readyz").status, 200);
    assert_eq!(ca.connect(secure).get("/page").text(), "secure");
}

#[test]
#[ignore = "needs openssl and curl"]
fn under_run_a_post_arrives_and_trusted_proxies_and_the_status_address_are_respected() {
    let ca = Authority::new();
    let mut command = ca.lastcall();
    command.arg("run").args(FLAGS).arg("--trusted-proxies=127.0.0.1");
    command.args(["--status-listen=http://127.0.0.1:0", env!("CARGO_BIN_EXE_plain-app")]);
    let (mut server, _) = serve_https(&mut command);
    let (plain, status) = (server.next_address(), server.next_address());
    let url = format!("http://localhost:{}/echo", plain.port());
    let posted = output_of(ca.curl().args(["--location", "--data", "kept", &url]));
    assert_eq!(posted.stdout, b"kept", "{posted:?}");

    let proxied = |header| ask(plain, &format!("GET /readyz HTTP/1.1\r\nHost: in:81\r\n{header}"));
    assert_eq!(proxied("X-Forwarded-Proto: https").text(), "the app's /readyz");
    assert_eq!(proxied("X-Forwarded-Host: out").header("location"), Some("https://out/readyz"));
    assert_eq!(proxied("X-Forwarded-Host: a/@b").status, 400);
    assert_eq!(Client::connect(status).get("/metrics").status, 200);
    server.signal("TERM");
    server.expect_exit(0);
}

#[test]
#[ignore = "needs openssl"]
fn it_needs_a_certificate_and_both_kinds_of_address() {
    let ca = Authority::new();
    for command in [
        lastcall().args(FLAGS),
        ca.lastcall().arg(FLAGS[0]),
        ca.lastcall().args([FLAGS[0], "--listen=http://127.0.0.1:0"]),
        ca.lastcall().args(["run", FLAGS[0], "--", "true"]),
    ] {
        assert_has(&Process::spawn(command).expect_exit(2), "REDIRECT_TO_HTTPS cannot be");
    }
}
