//! A real browser: a page, its requests, and a shutdown while it has connections open.

use std::os::unix::fs::MetadataExt;

use super::authority::{Authority, serve_https};
use crate::ext::client::services::installed;
use crate::support::assert_has;
use crate::support::process::Process;

/// It reports by asking for paths, which the access log shows.
const PAGE: &str = r#"<!doctype html><script type="module">
const size = (await (await fetch('/big')).arrayBuffer()).byteLength;
const probes = await Promise.all([1, 2, 3, 4, 5, 6].map(n => fetch('/livez?' + n)));
const protocol = performance.getEntriesByType('navigation')[0].nextHopProtocol;
await fetch(`/report?${[isSecureContext, location.protocol, protocol, size, probes.every(it => it.ok)]}`);
</script>"#;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server \
    --disable-background-networking --disable-component-update --disable-sync";

/// It takes the key of `localhost.pem`, and no other that it has no root for.
pub fn chromium(ca: &Authority, url: &str) -> Process {
    ca.openssl("pkey -in localhost.key -pubout -outform DER -out public");
    ca.openssl("dgst -sha256 -binary -out digest public");
    ca.openssl("base64 -in digest -out pin");
    let mut chromium = installed("chromium", "chromium");
    chromium
        .args(FLAGS.split(' '))
        .arg(format!("--user-data-dir={}", ca.path("profile").display()));
    chromium.arg("--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND");
    chromium.arg(format!("--ignore-certificate-errors-spki-list={}", ca.read("pin").trim()));
    // It will not start as root otherwise. The owner of a new file is whoever runs the test.
    let is_root = ca.path("pin").metadata().unwrap().uid() == 0;
    Process::spawn(chromium.args(is_root.then_some("--no-sandbox")).arg(url))
}

#[test]
#[ignore = "needs chromium and openssl"]
fn chromium_loads_a_site_and_its_open_connections_do_not_hold_the_exit() {
    let ca = Authority::new();
    std::fs::create_dir(ca.path("site")).unwrap();
    ca.write("site/index.html", PAGE);
    ca.write("site/big", vec![7; 5_000_000]);
    let mut command = ca.lastcall();
    let (mut server, address) =
        serve_https(command.env("LASTCALL_ROOT", ca.path("site")).env("ACCESS_LOG", "1"));
    let _browser = chromium(&ca, &format!("https://localhost:{}/", address.port()));
    assert_has(&server.wait_for("/report"), "/report?true,https:,http/1.1,5000000,true");
    server.signal("TERM");
    let log = server.expect_exit(0);
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
}
