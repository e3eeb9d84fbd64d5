//! Against Node and nginx. `make test-services` runs these.

use std::process::Command;

use lastcall::client::ClientErrorKind::{ResponseTimeout, TotalTimeout, Truncated};

use super::faults::expect;
use super::rig::Rig;
use crate::support::ms;
use crate::support::process::{Process, output_of};

/// A command for `program`, which must be installed.
pub fn installed(program: &str, package: &str) -> Command {
    let found = output_of(Command::new("sh").args(["-c", &format!("command -v {program}")]));
    assert!(found.status.success(), "no {program} on PATH: apt-get install {package}");
    Command::new(program)
}

fn node() -> (Process, String) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ext/client/upstream.mjs");
    let (node, address) = Process::serve(installed("node", "nodejs").arg(script));
    (node, format!("http://{address}"))
}

#[test]
#[ignore = "needs node"]
fn node_echoes_in_chunks_and_keeps_its_connection_unless_the_upload_was_large() {
    let ((_node, url), mut rig) = (node(), Rig::new());
    let port = rig.get(&format!("{url}/port")).unwrap().into_body();
    for (size, is_kept) in [(1000, true), (1_000_000, false)] {
        let body = "0123456".repeat(size);
        let echo = rig.send(rig.client.post(&format!("{url}/echo")).body(body.clone())).unwrap();
        assert_eq!(echo.header("transfer-encoding"), Some("chunked"));
        assert!(echo.text() == body);
        assert_eq!(rig.get(&format!("{url}/port")).unwrap().body() == port, is_kept);
    }
}

#[test]
#[ignore = "needs node"]
fn each_of_nodes_failures_has_its_own_error_and_closes_its_socket() {
    let (mut node, url) = node();
    for (path, mut rig, kind, status) in [
        ("never", Rig::with(|limits| limits.response_timeout = ms(200)), ResponseTimeout, 504),
        ("trickle", Rig::with(|limits| limits.total_timeout = ms(1000)), TotalTimeout, 504),
        ("cut", Rig::new(), Truncated, 502),
    ] {
        expect(rig.get(&format!("{url}/{path}")), kind, status);
        node.wait_for("closed");
    }
}
