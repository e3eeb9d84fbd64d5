//! Which pages may open a WebSocket.

use lastcall::proxy::TrustedProxies;
use lastcall::websocket::{Endpoint, WebSocketLimits};
use lastcall::{Limits, Router};

use super::frames::opening;
use crate::http::rig::Rig;
use crate::support::assert_has;
use crate::support::client::Response;

fn endpoint() -> Endpoint {
    Endpoint::new(WebSocketLimits::default())
}

fn serve(endpoint: Endpoint, proxies: &str) -> Rig {
    let routes = Router::new().get("/", move |_, req, res| endpoint.accept(req, res, |_, _, _| {}));
    let proxies: TrustedProxies = proxies.parse().unwrap();
    Rig::around("127.0.0.1:0", Limits::default(), routes, |routes| proxies.around(routes))
}

/// `host` may go on with further header lines.
fn open(rig: &Rig, host: &str, origin: &str) -> Response {
    rig.send(opening("/").replace("localhost", &format!("{host}\r\nOrigin: {origin}"))).response()
}

#[test]
fn by_default_only_the_servers_own_pages_may() {
    let rig = serve(endpoint(), "");
    for (host, origin, status) in [
        ("a.test", "http://a.test", 101),
        ("a.test", "https://a.test", 101),
        ("A.Test:80", "HTTP://a.TEST", 101),
        ("a.test:443", "https://a.test", 101),
        ("a.test", "http://a.test:80", 101),
        ("a.test:3800", "http://a.test:3800", 101),
        ("[0:0::1]:3800", "http://[::1]:3800", 101),
        ("a.test", "http://b.test", 403),
        ("a.test", "http://sub.a.test", 403),
        ("a.test", "http://a.test.b.test", 403),
        ("a.test", "http://a.test:3800", 403),
        ("a.test:3800", "http://a.test", 403),
        ("a.test:443", "http://a.test", 403),
        ("a.test", "ftp://a.test", 403),
        ("a.test", "null", 403),
        ("a.test", "", 403),
        ("a.test", "http://é.test", 403),
        ("a.test\r\nOrigin: http://a.test", "http://b.test", 403),
        ("a.test\r\nX-Forwarded-Host: b.test", "http://b.test", 403),
    ] {
        assert_eq!(open(&rig, host, origin).status, status, "{origin} to {host}");
    }
    assert_eq!(rig.send(opening("/")).response().status, 101);
    let refusal = open(&rig, "a.test", "http://b.test");
    assert_has(refusal.text(), r#"from "http://b.test" may not open a WebSocket to "a.test""#);
    assert_has(refusal.text(), "allow_origins");
}

#[test]
fn a_trusted_proxy_says_which_host_and_scheme_the_browser_used() {
    let rig = serve(endpoint(), "127.0.0.1");
    let moved = "inner:3800\r\nX-Forwarded-Host: b.test, a.test\r\nX-Forwarded-Proto: https";
    for (host, origin, status) in [
        ("a.test", "http://a.test", 101),
        (moved, "https://a.test", 101),
        (moved, "http://a.test", 403),
        (moved, "https://b.test", 403),
        (moved, "https://inner:3800", 403),
    ] {
        assert_eq!(open(&rig, host, origin).status, status, "{origin} to {host}");
    }
}

#[test]
fn other_origins_can_be_allowed() {
    let rig = serve(endpoint().allow_origins(["HTTPS://B.test:443/"]).unwrap(), "");
    let origins = ["https://b.test", "http://a.test", "http://b.test", "null"];
    assert_eq!(origins.map(|it| open(&rig, "a.test", it).status), [101, 101, 403, 403]);
    let rig = serve(endpoint().allow_origins(["*"]).unwrap(), "");
    assert_eq!(origins.map(|it| open(&rig, "a.test", it).status), [101; 4]);
    assert_has(&endpoint().allow_origins(["null"]).unwrap_err().to_string(), "an origin cannot be");
}
