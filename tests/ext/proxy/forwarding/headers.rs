//! What is passed on, what is dropped and what is added.

use std::io::Read;

use lastcall::proxy::{Proxy, ProxyLimits, TrustedProxies};
use lastcall::{Handler, Plan, Router};

use super::Front;
use crate::ext::client::rig::{OK, Upstream};
use crate::support::assert_has;
use crate::support::client::{Response, get};

const CLIENT: &str =
    "X-Forwarded-For: 127.0.0.1\r\nX-Real-IP: 127.0.0.1\r\nX-Forwarded-Proto: http\r\n";

const FORGED: &str = "GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 10.0.0.1, 192.0.2.7\r\n\
    x-forwarded-proto: https\r\nX-Forwarded-Host: b\r\nX-Forwarded-Port: 443\r\nX_Forwarded_For: 1\r\n\
    Forwarded: for=1\r\nX-Real-IP: 1\r\nx_real_ip: 1\r\nX.Real.IP: 1\r\nSCRIPT_NAME: /x\r\n\
    Path_Info: /x\r\nRemote-User: ann\r\nRemote_User: root\r\nX_Forwarded_Ssl: on\r\n\
    Transfer_Encoding: chunked\r\n\r\n";

/// The request as the upstream gets it.
fn forwarded(request: &str) -> String {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    assert_eq!(Front::new(&upstream.url).connect().send(request).response().text(), "ok");
    upstream.finished()
}

#[test]
fn a_request_keeps_its_method_target_and_host_and_loses_what_was_for_this_hop() {
    let request = "Patch /a%2fb/../{c}?d=|% HTTP/1.1\r\nhost: A:1\r\nCookie: a\r\nCookie: b\r\n\
        Connection: X-Hop, host, content-length\r\nConnection: x-forwarded-for\r\nx-hop: 1\r\n\
        Keep-Alive: 5\r\nTE: trailers\r\nUpgrade: chat\r\nProxy-Authorization: a\r\nVia: 1.1 cdn\r\n\
        Content-Length: 2\r\n\r\nhi";
    let expected = format!(
        "Patch /a%2fb/../{{c}}?d=|% HTTP/1.1\r\nHost: A:1\r\nCookie: a\r\nCookie: b\r\nVia: 1.1 cdn\r\n\
        {CLIENT}X-Forwarded-Host: A:1\r\nVia: 1.1 lastcall\r\nContent-Length: 2\r\n\r\nhi"
    );
    assert_eq!(forwarded(request), expected);
}

#[test]
fn a_target_that_does_not_decode_passes_byte_for_byte() {
    for target in ["/caf%E9", "/100%", "/%ff%00?%E9=%", "/café"] {
        assert_has(&forwarded(&get(target)), &format!("GET {target} HTTP/1.1\r\n"));
    }
}

#[test]
fn any_status_of_three_digits_passes() {
    for status in [600, 999] {
        let upstream =
            Upstream::start(move |peer| peer.answer(&OK.replace("200", &status.to_string())));
        let response = Front::new(&upstream.url).connect().get("/");
        assert_eq!((response.status, response.text()), (status, "ok"));
    }
}

#[test]
fn a_whole_url_becomes_a_path_and_a_host() {
    for (target, path) in [("http://b:1/x?y", "/x?y"), ("HTTP://b:1?y", "/?y"), ("http://b:1", "/")]
    {
        assert_has(&forwarded(&get(target)), &format!("GET {path} HTTP/1.1\r\nHost: b:1\r\nX-"));
    }
    assert_has(&forwarded("OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n"), "OPTIONS * HTTP/1.1\r\n");
}

#[test]
fn an_http_10_client_needs_no_host_and_gets_no_chunks_and_no_upgrade() {
    let upstream = Upstream::start(|peer| {
        peer.answer("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")
    });
    let front = Front::new(&upstream.url);
    let request = "GET / HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: chat\r\n\r\n";
    let response = front.connect().send(request).response();
    assert_eq!((response.text(), response.header("transfer-encoding")), ("ok", None));
    let expected = format!(
        "GET / HTTP/1.1\r\nHost: {}\r\n{CLIENT}Via: 1.0 lastcall\r\n\r\n",
        upstream.address
    );
    assert_eq!(upstream.finished(), expected);
}

#[test]
fn a_client_cannot_say_who_it_is() {
    let expected = format!(
        "GET / HTTP/1.1\r\nHost: a\r\n{CLIENT}X-Forwarded-Host: a\r\nVia: 1.1 lastcall\r\n\r\n"
    );
    assert_eq!(forwarded(FORGED), expected);
}

#[test]
fn a_trusted_proxy_can() {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let trusted: TrustedProxies = "127.0.0.1".parse().unwrap();
    let front = Front::start(&upstream.url, |_, _| {}, |it| it, move |it| trusted.around(it));
    front.connect().send(FORGED).response();
    let expected = "GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-Port: 443\r\nRemote-User: ann\r\n\
        X-Forwarded-For: 192.0.2.7\r\nX-Real-IP: 192.0.2.7\r\nX-Forwarded-Proto: https\r\n\
        X-Forwarded-Host: b\r\nVia: 1.1 lastcall\r\n\r\n";
    assert_eq!(upstream.finished(), expected);
}

#[test]
fn and_so_can_its_proxy_header() {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let trusted: TrustedProxies = "127.0.0.1".parse().unwrap();
    let front =
        Front::start(&upstream.url, |_, _| {}, move |it| it.with_proxy_protocol(&trusted), |it| it);
    front.connect().send("PROXY TCP6 2001:db8::1 ::1 1 2\r\n").send(FORGED).response();
    assert_has(&upstream.finished(), "Host: a\r\nX-Forwarded-For: 2001:db8::1\r\n");
}

#[test]
fn a_name_with_an_underscore_that_claims_nothing_passes() {
    let headers = "api_key: 1\r\nX_Request_Id: 2\r\nscript_names: 3\r\n";
    assert_has(&forwarded(&format!("GET / HTTP/1.1\r\nHost: a\r\n{headers}\r\n")), headers);
}

#[test]
fn only_its_size_limits_a_responses_headers() {
    for (count, status, links) in [(5000, 200, 5000), (8000, 502, 0)] {
        let answer = OK.replace("OK", &format!("OK{}", "\r\nLink: <a>".repeat(count)));
        let upstream = Upstream::start(move |peer| peer.answer(&answer));
        let response = Front::new(&upstream.url).connect().get("/");
        let found = response.headers.iter().filter(|(name, _)| name == "Link").count();
        assert_eq!((response.status, found), (status, links));
    }
}

#[test]
fn the_upstreams_header_replaces_the_plans_unless_they_add_up() {
    let upstream = Upstream::start(|peer| {
        peer.answer(
            "HTTP/1.1 204 \r\ncache-control: private\r\ncache-control: no-store\r\nVary: A\r\n\
            Vary: C\r\nSet-Cookie: b=2\r\n\r\n",
        )
    });
    let plan = Plan::buffer().header("Cache-Control", "max-age=60").header("X", "1");
    let plan = plan.header("Vary", "A").header("Vary", "B").header("Set-Cookie", "a=1");
    let front = Front::start(&upstream.url, |_, _| {}, |it| it, |it| it.with_plan(plan));
    let headers = front.connect().get("/").headers;
    assert_eq!(
        Vec::from_iter(headers[1..].iter().map(|(name, value)| format!("{name}: {value}")))
            .join("|"),
        "X: 1|Vary: B|Set-Cookie: a=1|cache-control: private|cache-control: no-store|Vary: A|\
        Vary: C|Set-Cookie: b=2"
    );
}

#[test]
fn max_forwards_counts_down_for_options_and_trace() {
    let with =
        |method, count| format!("{method} / HTTP/1.1\r\nHost: a\r\nMax-Forwards: {count}\r\n\r\n");
    assert_has(&forwarded(&with("TRACE", 1)), "Host: a\r\nMax-Forwards: 0\r\nX-");
    assert_has(&forwarded(&with("GET", 0)), "Host: a\r\nMax-Forwards: 0\r\nX-");
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let front = Front::new(&upstream.url);
    assert_eq!(front.connect().send(with("OPTIONS", 0)).response().status, 204);
    assert_eq!(front.connect().send(with("TRACE", 0)).response().status, 501);
}

#[test]
fn a_response_keeps_repeated_headers_and_any_bytes_and_gains_no_type() {
    let upstream = Upstream::start(|peer| {
        let request = peer.head_bytes();
        peer.send_bytes(
            b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 418 \r\nSet-Cookie: a\r\nSet-Cookie: \xe9\r\n\
            Connection: x-hop, content-length\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\n\
            Content-Length: 2\r\n\r\nok",
        );
        request
    });
    let (front, mut response) = (Front::new(&upstream.url), Vec::new());
    let mut client = front.connect();
    client.send(b"GET / HTTP/1.1\r\nHost: a\r\nX: \xff\r\nConnection: close\r\n\r\n");
    client.stream.read_to_end(&mut response).unwrap();
    let response = response.escape_ascii().to_string();
    assert!(response.starts_with("HTTP/1.1 418 "), "{response}");
    let end = r"GMT\r\nSet-Cookie: a\r\nSet-Cookie: \xe9\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok";
    assert!(response.ends_with(end), "{response}");
    assert_has(&upstream.finished().escape_ascii().to_string(), r"\r\nX: \xff\r\n");
}

#[test]
fn a_response_with_no_body_leaves_both_connections_fit() {
    for (method, head, length) in [
        ("HEAD", "200 OK\r\nContent-Length: 7", Some("7")),
        ("HEAD", "200 OK\r\nTransfer-Encoding: chunked", None),
        ("GET", "204 No Content\r\nContent-Length: 7", None),
        ("GET", "304 Not Modified\r\nContent-Length: 7", Some("7")),
        ("GET", "304 Not Modified", None),
    ] {
        let upstream = Upstream::start(move |peer| {
            [&format!("HTTP/1.1 {head}\r\n\r\n"), OK].map(|response| peer.answer(response))
        });
        let front = Front::new(&upstream.url);
        let mut client = front.connect();
        client.send(format!("{method} / HTTP/1.1\r\nHost: a\r\n\r\n"));
        assert_eq!(
            Response::read_head(&mut client.stream).unwrap().header("content-length"),
            length
        );
        assert_eq!(client.get("/").text(), "ok");
    }
}

#[test]
fn a_mount_forwards_its_own_paths_whole_and_streams_their_bodies() {
    let (began, has_begun) = super::meeting();
    let upstream =
        Upstream::start(move |peer| (peer.head(), began(), peer.bytes(2), peer.send(OK)).0);
    let routes = |proxy| Router::new().get("/", |_, _, res| res.text("home")).mount("/cam", proxy);
    let front = Front::start(&upstream.url, |_, _| {}, |it| it, routes);
    let mut client = front.connect();
    assert_eq!(client.get("/").text(), "home");
    client.send("PUT /cam/1?x HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n");
    has_begun();
    assert_eq!(client.send("hi").response().text(), "ok");
    assert_has(&upstream.finished(), "PUT /cam/1?x HTTP/1.1\r\n");
}

#[test]
fn a_url_that_cannot_be_used_is_refused_at_once() {
    for (url, cause) in [("127.0.0.1:1", "http://"), ("http://127.0.0.1:1/api", "has a path")] {
        assert_has(&Proxy::new(url, ProxyLimits::default()).unwrap_err().to_string(), cause);
    }
    Proxy::new(" HTTP://localhost:1/ ", ProxyLimits::default()).unwrap();
}
