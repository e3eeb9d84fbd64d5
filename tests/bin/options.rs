//! The OPTIONS method, with which balancers check a server.

use std::net::SocketAddr;
use std::process::Command;

use crate::support::client::{Client, Response};
use crate::support::folder::{Folder, get_over_unix};
use crate::support::process::{Process, lastcall};

pub(super) fn options(address: SocketAddr, target: &str) -> Response {
    Client::connect(address).send(format!("OPTIONS {target} HTTP/1.0\r\n\r\n")).response()
}

/// It stays in the drain delay until it is dropped.
fn slow_to_drain() -> (Process, SocketAddr) {
    Process::serve(lastcall().env("DRAIN_DELAY_MS", "10min").env("SHUTDOWN_TIMEOUT_MS", "1h"))
}

#[test]
fn every_route_and_the_whole_server_answer_it() {
    let (_server, address) = Process::serve(lastcall().arg("--faults"));
    for target in ["/", "/slow", "/events", "/bytes", "/metrics", "/panic", "/block"] {
        let response = options(address, target);
        assert_eq!((response.status, response.header("allow")), (204, Some("GET, HEAD, OPTIONS")));
    }
    assert_eq!(options(address, "/echo").header("allow"), Some("POST, OPTIONS"));
    assert_eq!(["*", "/missing"].map(|target| options(address, target).status), [204, 404]);
}

#[test]
fn on_a_probe_it_gives_that_probes_status() {
    let (mut server, address) = slow_to_drain();
    let statuses = || ["/readyz", "/livez"].map(|target| options(address, target).status);
    assert_eq!(statuses(), [200, 200]);
    server.signal("TERM");
    server.wait_for("not ready");
    assert_eq!(statuses(), [503, 200]);
}

#[test]
#[ignore = "needs haproxy"]
fn haproxys_default_check_passes_and_on_readyz_it_sees_the_drain() {
    let ((server, address), folder) = (slow_to_drain(), Folder::new());
    let (front, path) = (folder.join("front"), folder.join("haproxy.cfg"));
    let config = format!(
        "global
            log stdout format short daemon notice
        defaults
            mode http
            log global
            option log-health-checks
            timeout connect 30s
            timeout client 30s
            timeout server 30s
            timeout check 30s
        listen bare
            bind {}
            option httpchk
            server a {address} check inter 100ms
        backend ready
            option httpchk /readyz
            server a {address} check inter 100ms\n",
        front.display()
    );
    std::fs::write(&path, config).unwrap();
    let mut proxy = Process::spawn(Command::new("haproxy").args(["-db", "-f"]).arg(path));
    proxy.wait_for_all(&["bare/a succeeded, reason: Layer7", "ready/a succeeded, reason: Layer7"]);
    assert_eq!(get_over_unix(&front, "/").text(), "ok\n");
    server.signal("TERM");
    proxy.wait_for("ready/a failed, reason: Layer7 wrong status, code: 503");
}
