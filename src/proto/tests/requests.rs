//! Which requests are served, and with what status the others are refused.

use super::{CHUNKED, GET, Received, receive, receive_every_way};
use crate::proto::limits::MAX_HEADERS;
use crate::proto::{Head, Limits, Refusal};

fn only_outcome(bytes: impl AsRef<[u8]>, limits: &Limits) -> Result<Received, Refusal> {
    let mut outcomes = receive_every_way(bytes.as_ref(), limits);
    assert_eq!(outcomes.len(), 1, "{}: {outcomes:?}", bytes.as_ref().escape_ascii());
    outcomes.remove(0)
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, status: u16, cause: &str) {
    let shown = bytes.as_ref().escape_ascii().to_string();
    let refusal = only_outcome(bytes, &Limits::default()).expect_err(&shown);
    assert_eq!(refusal.status(), status, "{shown}: {refusal}");
    assert!(refusal.to_string().contains(cause), "{shown}: {refusal}");
}

fn post_with(headers: &str) -> String {
    format!("POST / HTTP/1.1\r\nHost: a\r\n{headers}\r\n\r\n")
}

#[test]
fn serves_these_heads() {
    for (head, method, path) in [
        (GET, "GET", "/"),
        ("GET / HTTP/1.0\r\n\r\n", "GET", "/"),
        ("\r\n\r\nGET /a?b=%zz HTTP/1.1\r\nhOsT:\t a:80 \r\n\r\n", "GET", "/a"),
        ("GET /bare-lf HTTP/1.1\nHost: a\n\n", "GET", "/bare-lf"),
        ("GET /caf%E9/%zz/100% HTTP/1.1\r\nHost: a\r\n\r\n", "GET", "/caf%E9/%zz/100%"),
        ("GET /caf%C3%a9/é HTTP/1.1\r\nHost: [::1]:80\r\n\r\n", "GET", "/caf%C3%a9/é"),
        ("GET HTTP://b:1/c?d HTTP/1.1\r\nHost: [::1]\r\n\r\n", "GET", "/c"),
        ("GET https://b?/d HTTP/1.1\r\nHost: 10.0.0.1\r\n\r\n", "GET", "/"),
        ("OPTIONS * HTTP/1.1\r\nHost:\r\n\r\n", "OPTIONS", "*"),
        ("purge / HTTP/1.1\r\nHost: my_app:\r\nX-Empty:\r\n\r\n", "purge", "/"),
        ("GET / HTTP/1.0\r\nExpect: anything\r\n\r\n", "GET", "/"),
    ] {
        let request = only_outcome(head, &Limits::default()).expect(head);
        assert_eq!((&*request.method, &*request.path), (method, path));
    }
}

#[test]
fn refuses_these_request_lines() {
    for (line, status, cause) in [
        (&b"GET /"[..], 400, "request line"),
        (b"GET  / HTTP/1.1", 400, "request line"),
        (b"G(T / HTTP/1.1", 400, "request line"),
        (b"GET /\xff HTTP/1.1", 400, "not UTF-8"),
        (b"GET /a b HTTP/1.1", 400, "version"),
        (b"GET / http/1.1", 400, "version"),
        (b"GET / HTTP/2", 400, "version"),
        (b"GET / HTTP/1.10", 400, "does not end"),
        (b"GET / HTTP/1.2", 505, "only HTTP/1.1"),
        (b"PRI * HTTP/2.0", 505, "only HTTP/1.1"),
        (b"\x16\x03\x01\x02", 400, "TLS"),
        (b"GET foo HTTP/1.1", 400, "must be a path"),
        (b"GET * HTTP/1.1", 400, "must be a path"),
        (b"GET ftp://a/ HTTP/1.1", 400, "must be a path"),
        (b"GET http:/// HTTP/1.1", 400, "host"),
        (b"GET http://me@a/ HTTP/1.1", 400, "host"),
        (b"GET /a#b HTTP/1.1", 400, "fragment"),
    ] {
        assert_refused([line, b"\r\nHost: a\r\n\r\n"].concat(), status, cause);
    }
}

#[test]
fn refuses_these_headers() {
    for (headers, status, cause) in [
        ("Host: a", 400, "more than one Host"),
        ("Name : v", 400, "name"),
        ("No colon", 400, "name"),
        ("A: b\r\n folded", 400, "name"),
        ("A: b\0c", 400, "control character"),
        ("A: b\rc", 400, "control character"),
        ("Content-Length:", 400, "not a number"),
        ("Content-Length: +1", 400, "not a number"),
        ("Content-Length: -1", 400, "not a number"),
        ("Content-Length: 0x1", 400, "not a number"),
        ("Content-Length: 1 1", 400, "not a number"),
        ("Content-Length: 1, 2", 400, "disagree"),
        ("Content-Length: 1\r\nContent-Length: 2", 400, "disagree"),
        ("Content-Length: 1\r\nTransfer-Encoding: chunked", 400, "both"),
        ("Transfer-Encoding:", 400, "end in chunked"),
        ("Transfer-Encoding: gzip", 400, "end in chunked"),
        ("Transfer-Encoding: chunked, gzip", 400, "come last"),
        ("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked", 400, "come last"),
        ("Transfer-Encoding: gzip, chunked", 501, "chunked"),
        ("Expect: 100-continue, more", 417, "100-continue"),
    ] {
        assert_refused(post_with(headers), status, cause);
    }
    assert_refused("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "HTTP/1.0");
}

#[test]
fn refuses_a_host_that_is_missing_or_not_valid() {
    assert_refused("GET / HTTP/1.1\r\n\r\n", 400, "needs a Host");
    for host in ["a b", "a/b", "me@a", "é", "a:http", "a:1:2", "::1", "[::1", "[::1]a", "a[b]"] {
        assert_refused(format!("GET / HTTP/1.0\r\nHost: {host}\r\n\r\n"), 400, "not valid");
    }
}

#[test]
fn decodes_these_bodies_and_finds_the_request_after_them() {
    for (bytes, body) in [
        (post_with("Content-Length: 0"), ""),
        (post_with("content-length: 005") + "he\r\no", "he\r\no"),
        (post_with("Content-Length: 2, 2\r\nContent-Length: 2") + "hi\r\n", "hi"),
        (post_with("TRANSFER-ENCODING: , Chunked") + "0\r\n\r\n", ""),
        (format!("{CHUNKED}2\r\nhe\r\n00A\r\nllo, world\r\n0\r\n\r\n"), "hello, world"),
        (format!("{CHUNKED}2 \t;a=\"b c\"\r\nhi\r\n0;last\r\n\r\n"), "hi"),
        (format!("{CHUNKED}1\r\n0\r\n0\r\nX-Trailer: 1\r\nHost: b\r\n\r\n"), "0"),
    ] {
        let outcomes = receive_every_way((bytes.clone() + GET).as_bytes(), &Limits::default());
        let [Ok(first), Ok(second)] = &outcomes[..] else { panic!("{bytes:?}: {outcomes:?}") };
        assert_eq!((&*first.body, &*second.method), (body.as_bytes(), "GET"), "{bytes:?}");
        assert!(first.headers.iter().all(|(name, _)| name != b"X-Trailer"));
    }
}

#[test]
fn refuses_these_chunks_and_reads_nothing_after_them() {
    for (chunks, cause) in [
        ("\r\n\r\n", "size in hex"),
        (";x\r\n\r\n", "size in hex"),
        (" 1\r\na\r\n", "size in hex"),
        ("+1\r\na\r\n", "size in hex"),
        ("0x1\r\na\r\n", "size in hex"),
        ("1 1\r\na\r\n", "size in hex"),
        ("1\na\r\n", "size in hex"),
        ("1;a\nb\r\n", "size in hex"),
        ("1;a\0\r\n", "size in hex"),
        ("10000000000000000\r\n", "too large"),
        ("1\r\nab\r\n", "not as long"),
        ("1\r\na\n", "not as long"),
        ("0\r\n\n", "trailers"),
        ("0\r\nA: b\n\r\n", "trailers"),
    ] {
        assert_refused(format!("{CHUNKED}{chunks}{GET}"), 400, cause);
    }
}

#[test]
fn bounds_chunk_extensions_and_trailers() {
    for endless in ["0".repeat(9000), format!("1;{}", "x".repeat(9000)), "0\r\n".repeat(3000)] {
        let outcomes = receive([CHUNKED.as_bytes(), endless.as_bytes()], &Limits::default());
        assert!(matches!(&outcomes[..], [Err(why)] if why.to_string().contains("too long")));
    }
}

#[test]
fn the_limit_on_a_head_is_exact_and_counts_blank_lines() {
    let size = GET.len() as u64;
    let status = |bytes: &str, max_head_bytes| {
        let outcome = only_outcome(bytes, &Limits { max_head_bytes, ..Limits::default() });
        outcome.map_or_else(Refusal::status, |_| 200)
    };
    assert_eq!(status(GET, size), 200);
    assert_eq!(status(GET, size - 1), 431);
    assert_eq!(status(&format!("\r\n{GET}"), size + 2), 200);
    assert_eq!(status(&format!("\r\n{GET}"), size + 1), 431);
    assert_eq!(status(&"\r\n".repeat(40), size), 431);
    assert_eq!(status(&format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(40)), size), 414);
}

#[test]
fn the_limit_on_the_number_of_headers_is_exact() {
    let head = |count| format!("GET / HTTP/1.0\r\n{}\r\n", "a:\r\n".repeat(count));
    let served = only_outcome(head(MAX_HEADERS), &Limits::default()).unwrap();
    assert_eq!(served.headers.len(), MAX_HEADERS);
    assert_refused(head(MAX_HEADERS + 1), 431, "headers");
}

#[test]
fn refuses_nonsense_without_waiting_for_the_end_of_a_head() {
    for nonsense in [&b"\x16"[..], b"GET /\r\n", b"GET / HTTP/1.1\r\nnot a header, and no end"] {
        let outcomes = receive([nonsense], &Limits::default());
        assert!(matches!(outcomes[..], [Err(Refusal::Malformed(_))]), "{outcomes:?}");
        // In pieces, it is noticed by the time that it has doubled.
        assert_eq!(receive(nonsense.repeat(2).chunks(1), &Limits::default()), outcomes);
    }
}

#[test]
fn reads_what_the_client_wants_of_the_connection() {
    for (rest, keep_alive, expects_continue) in [
        ("1.1", true, false),
        ("1.1\r\nConnection: TE, Close", false, false),
        ("1.1\r\nConnection: closed\r\nExpect: 100-Continue", true, true),
        ("1.0\r\nExpect: 100-continue", false, false),
        ("1.0\r\nConnection: Keep-Alive", true, false),
        ("1.0\r\nConnection: keep-alive\r\nConnection: close", false, false),
    ] {
        let bytes = format!("GET / HTTP/{rest}\r\nHost: a\r\n\r\n");
        let head = Head::parse(bytes.as_bytes(), &mut Default::default()).unwrap().unwrap();
        assert_eq!((head.keep_alive, head.expects_continue), (keep_alive, expects_continue));
    }
}
