//! `--header`.

use crate::support::assert_has;
use crate::support::client::{Client, get, post};
use crate::support::process::{Process, lastcall};

#[test]
fn headers_are_on_every_response_and_on_errors() {
    let mut command = lastcall();
    command.args(["--header", "X-Frame-Options: DENY", "-H", " link :</a>, <https://b/?c=d> "]);
    command.env("MAX_BODY_BYTES", "1").env("LASTCALL_HEADERS", "X-Overridden: 1");
    let (_server, address) = Process::serve(&mut command);
    for (request, status) in [
        (get("/"), 200),
        (get("/readyz"), 200),
        (get("/bytes"), 400),
        (get("/missing"), 404),
        (post("/", "x"), 405),
        (post("/echo", "too long"), 413),
    ] {
        let response = Client::connect(address).send(request).response();
        let ours = ["x-frame-options", "link", "x-overridden"].map(|name| response.header(name));
        assert_eq!(ours, [Some("DENY"), Some("</a>, <https://b/?c=d>"), None], "{response:?}");
        assert_eq!(response.status, status);
    }
}

#[test]
fn an_errors_own_header_is_not_doubled() {
    let (_server, address) = Process::serve(lastcall().args(["-H", "Allow: nothing"]));
    let response = Client::connect(address).send(post("/", "x")).response();
    let allowed = Vec::from_iter(response.headers.iter().filter(|(name, _)| name == "Allow"));
    assert_eq!(allowed.len(), 1, "{response:?}");
    assert_has(&allowed[0].1, "GET");
}

#[test]
fn a_header_may_be_attached_to_its_flag_as_curl_allows() {
    let (_server, address) = Process::serve(lastcall().args(["-HA: b=c", "-H=D: e"]));
    let response = Client::connect(address).get("/");
    assert_eq!([response.header("a"), response.header("d")], [Some("b=c"), Some("e")]);
}

#[test]
fn the_variable_has_one_header_a_line() {
    let (_server, address) = Process::serve(lastcall().env("LASTCALL_HEADERS", "A: 1\r\n\nB: 2\n"));
    let response = Client::connect(address).get("/");
    assert_eq!([response.header("a"), response.header("b")], [Some("1"), Some("2")]);
}

#[test]
fn a_bad_header_exits_2() {
    for (header, cause) in [
        ("X-Frame-Options DENY", "such as 'X-Frame-Options: DENY'"),
        (": value", "such as"),
        ("Two words: value", "such as"),
        ("A: b\rC: d", "control character"),
        ("content-length: 5", "other than Content-Length"),
        ("etag: \"1\"", "other than ETag"),
        ("Last-Modified: 0", "other than Last-Modified"),
    ] {
        assert_has(&Process::spawn(lastcall().args(["--header", header])).expect_exit(2), cause);
    }
}
