//! The heads and chunks that go out.

use super::{GET, handling, respond};
use crate::proto::BodyEncoding::{Chunked, Length, Omitted, UntilClose};
use crate::proto::frame_chunk;

#[test]
fn frames_a_response_to_suit_its_request() {
    const HEAD: &str = "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n";
    const OLD: &str = "GET / HTTP/1.0\r\n\r\n";
    const OLD_KEPT: &str = "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n";
    for (request, status, length, encoding, head) in [
        (GET, 200, Some(1230), Length(1230), "200 OK|Content-Length: 1230"),
        (GET, 299, Some(0), Length(0), "299 |Content-Length: 0"),
        (GET, 200, None, Chunked, "200 OK|Transfer-Encoding: chunked"),
        (GET, 204, Some(5), Omitted, "204 No Content"),
        (GET, 304, None, Omitted, "304 Not Modified"),
        (GET, 304, Some(5), Omitted, "304 Not Modified|Content-Length: 5"),
        (HEAD, 404, Some(5), Omitted, "404 Not Found|Content-Length: 5"),
        (HEAD, 200, None, Omitted, "200 OK|Transfer-Encoding: chunked"),
        (OLD, 200, Some(5), Length(5), "200 OK|Connection: close|Content-Length: 5"),
        (OLD_KEPT, 200, Some(5), Length(5), "200 OK|Connection: keep-alive|Content-Length: 5"),
        (OLD_KEPT, 200, None, UntilClose, "200 OK|Connection: close"),
    ] {
        let mut conn = handling(request);
        let expected = format!("HTTP/1.1 {head}||").replace('|', "\r\n");
        assert_eq!(respond(&mut conn, status, length), (expected, encoding));
        assert_eq!(conn.is_done_reading(), head.contains("close"), "{head}");
    }
}

#[test]
fn frames_a_chunk_in_place_and_never_an_empty_one() {
    let mut out = b"head|sixteen of these".to_vec();
    frame_chunk(&mut out, 5);
    let end = out.len();
    frame_chunk(&mut out, end);
    assert_eq!(out, b"head|10\r\nsixteen of these\r\n");
}
