//! Behind a real HAProxy. The client connects from 127.0.0.3, so that it cannot pass for the proxy.

use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::process::Command;

use crate::ext::client::services::installed;
use crate::support::assert_has;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, output_of};

const BEHIND: [(&str, &str); 2] = [("TRUSTED_PROXIES", "127.0.0.1"), ("ACCESS_LOG", "1")];

/// Its listener is its stdin, so it takes clients at once and needs no port of its own choosing.
fn haproxy(folder: &Folder, bind: &str, lines: &str) -> (Process, u16) {
    let config = format!(
        "defaults\n timeout connect 30s\n timeout client 30s\n timeout server 30s\n\
         listen web\n bind fd@3 {bind}\n {lines}\n"
    );
    std::fs::write(folder.join("haproxy.cfg"), config).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    installed("haproxy", "haproxy");
    let mut shell = Command::new("sh");
    shell.args(["-c", "exec haproxy -db -f haproxy.cfg 3<&0 </dev/null"]).current_dir(&folder.0);
    (Process::spawn_with_stdin(&mut shell, OwnedFd::from(listener).into()), port)
}

/// Asks with a false `X-Forwarded-For`, and returns the access log's line and the client's port.
fn ask(mut curl: Command, url: String, server: &mut Process) -> (String, String) {
    curl.args([
        "--silent",
        "--noproxy",
        "*",
        "--max-time",
        "30",
        "--ipv4",
        "--interface",
        "127.0.0.3",
    ]);
    curl.args(["-H", "X-Forwarded-For: 203.0.113.9", "-w", "%{local_port}", &url]);
    let output = String::from_utf8(output_of(&mut curl).stdout).unwrap();
    let port = output.strip_prefix("ok\n").unwrap_or_else(|| panic!("curl got {output:?}"));
    (server.wait_for("\"GET /\""), port.into())
}

fn checked_server(address: SocketAddr, options: &str) -> String {
    format!("option httpchk GET /readyz\n server a {address} check {options}")
}

#[test]
#[ignore = "needs curl and haproxy"]
fn its_x_forwarded_for_is_believed_and_the_clients_own_is_not() {
    let (folder, (mut server, address)) = (Folder::new(), Process::serve(lastcall().envs(BEHIND)));
    let lines = format!("mode http\n option forwardfor\n server a {address}");
    let (_proxy, port) = haproxy(&folder, "", &lines);
    let (line, _) = ask(installed("curl", "curl"), format!("http://127.0.0.1:{port}"), &mut server);
    assert_has(&line, " 127.0.0.3 \"GET /\" 200");
}

#[test]
#[ignore = "needs curl and haproxy"]
fn both_versions_of_its_protocol_name_the_client_and_pass_its_health_check() {
    for options in ["send-proxy", "send-proxy-v2", "send-proxy-v2 proxy-v2-options crc32c"] {
        let (mut server, address) =
            Process::serve(lastcall().envs(BEHIND).env("PROXY_PROTOCOL", "1"));
        let folder = Folder::new();
        let (_proxy, port) = haproxy(&folder, "", &checked_server(address, options));
        assert_has(&server.wait_for("GET /readyz"), " 200 ");
        let (line, port) =
            ask(installed("curl", "curl"), format!("http://127.0.0.1:{port}"), &mut server);
        assert_has(&line, &format!(" 127.0.0.3:{port} \"GET /\" 200"));
    }
}

#[cfg(feature = "tls")]
#[test]
#[ignore = "needs curl, haproxy and openssl"]
fn it_passes_tls_through_behind_its_header() {
    use crate::ext::tls::authority::{Authority, serve_https};

    let ca = Authority::new();
    let (mut server, address) = serve_https(ca.lastcall().envs(BEHIND).env("PROXY_PROTOCOL", "1"));
    let options = "send-proxy-v2 check-send-proxy check-ssl verify none";
    let (_proxy, port) = haproxy(&ca.0, "", &checked_server(address, options));
    assert_has(&server.wait_for("GET /readyz"), " 200 ");
    let (line, port) = ask(ca.curl(), format!("https://localhost:{port}"), &mut server);
    assert_has(&line, &format!(" 127.0.0.3:{port} \"GET /\" 200"));
}

#[cfg(feature = "tls")]
#[test]
#[ignore = "needs curl, haproxy and openssl"]
fn a_handler_learns_that_it_took_the_tls_off() {
    use lastcall::proxy::TrustedProxies;

    use crate::ext::tls::authority::Authority;
    use crate::http::rig::Rig;

    let (ca, trusted) = (Authority::new(), "127.0.0.1".parse::<TrustedProxies>().unwrap());
    ca.write("site.pem", ca.read("localhost.pem") + &ca.read("localhost.key"));
    let by_headers = "mode http\n option forwardfor\n http-request set-header X-Forwarded-Proto %[ssl_fc,iif(https,http)]\n";
    for (lines, options) in [(by_headers, ""), ("", "send-proxy-v2-ssl")] {
        let senders = if options.is_empty() { TrustedProxies::default() } else { trusted.clone() };
        let routes = lastcall::Router::new().fallback(trusted.around(super::describing()));
        let rig =
            Rig::start_with("0", |it| it.with_proxy_protocol(&senders), Default::default(), routes);
        let lines = format!("{lines} server a {} {options}", rig.addresses[0]);
        let (_proxy, port) = haproxy(&ca.0, "ssl crt site.pem", &lines);
        let curl = Process::spawn(ca.curl().arg(format!("https://localhost:{port}")));
        rig.until(|| !rig.seen().completed.is_empty());
        assert!(curl.expect_exit(0).trim_end().ends_with(" https"), "{lines}");
    }
}
