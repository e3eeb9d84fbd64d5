//! The binary as curl and `openssl s_client` see it.

use std::fs::File;
use std::process::Command;

use super::authority::{Authority, serve_https};
use crate::support::assert_has;
use crate::support::process::{Process, output_of};

fn stdout_of(command: &mut Command) -> String {
    let output = output_of(command);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs curl and openssl"]
fn curl_uploads_and_downloads_in_each_version() {
    let (ca, text) = (Authority::new(), "0123456".repeat(500_000));
    ca.write("upload", &text);
    let (_server, address) = serve_https(&mut ca.lastcall());
    let url = |scheme| format!("{scheme}://localhost:{}/echo", address.port());
    for options in [&["--tlsv1.3"][..], &["--tls-max", "1.2"], &["--http1.0"]] {
        let mut curl = ca.curl();
        curl.args(options).args(["--data-binary", "@upload", &url("https")]).current_dir(&ca.0.0);
        assert!(stdout_of(&mut curl) == text, "{options:?}");
    }
    assert_has(&stdout_of(ca.curl().arg(url("http"))), "this port speaks HTTPS");
}

#[test]
#[ignore = "needs curl and openssl"]
fn curl_gets_the_end_of_an_event_stream_at_sigterm() {
    let ca = Authority::new();
    let (server, address) = serve_https(&mut ca.lastcall());
    let url = format!("https://localhost:{}/events", address.port());
    let mut curl = Process::spawn(ca.curl().args(["--no-buffer", &url]));
    curl.wait_for("tick 1");
    server.signal("TERM");
    curl.expect_exit(0);
    server.expect_exit(0);
}

#[test]
#[ignore = "needs openssl"]
fn s_client_verifies_the_chain_resumes_a_session_and_sees_close_notify() {
    let ca = Authority::new();
    ca.write("request", "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    let (_server, address) = serve_https(&mut ca.lastcall());
    for version in ["-tls1_2", "-tls1_3"] {
        for (session, kind) in [("-sess_out", "New, "), ("-sess_in", "Reused, ")] {
            let mut client = Command::new("openssl");
            client.args([
                "s_client",
                "-connect",
                &address.to_string(),
                version,
                session,
                "session",
            ]);
            client.args([
                "-CAfile",
                "ca.pem",
                "-verify_return_error",
                "-verify_hostname",
                "localhost",
            ]);
            client.args(["-alpn", "h2,http/1.1", "-ign_eof", "-msg"]).current_dir(&ca.0.0);
            let output = stdout_of(client.stdin(File::open(ca.path("request")).unwrap()));
            for part in [kind, "ALPN protocol: http/1.1", "200 OK"] {
                assert_has(&output, part);
            }
            let is_notice = |line: &str| line.starts_with("<<<") && line.ends_with("close_notify");
            assert!(output.lines().any(is_notice), "{output}");
        }
    }
}
