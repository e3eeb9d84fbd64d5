//! The client, on responses given as text.

use std::io::ErrorKind;

use process_rig::http::{BadHead, Response};

const HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n";

#[test]
fn each_framing_ends_where_the_next_response_begins() {
    let chunked =
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n";
    let all = format!("{HEAD}hello{chunked}HTTP/1.1 204 None\r\n\r\nHTTP/1.1 200 OK\r\n\r\nrest");
    let mut input = all.as_bytes();
    for body in ["hello", "ab", "", "rest"] {
        assert_eq!(Response::read(&mut input).unwrap().text(), body);
    }
}

#[test]
fn a_body_that_is_cut_short_is_an_error_and_its_start_is_kept() {
    let mut response = Response::read_head(&mut HEAD.as_bytes()).unwrap();
    assert_eq!(response.fill_body(&mut &b"hel"[..]).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    assert_eq!(response.text(), "hel");
}

#[test]
fn an_unfinished_head_is_told_apart_from_a_bad_one() {
    for length in 0..HEAD.len() {
        assert!(matches!(Response::parse_head(&HEAD.as_bytes()[..length]), Ok(None)), "{length}");
    }
    assert!(matches!(Response::parse_head(b"hello\n"), Err(BadHead::NotHttp(_))));
    assert!(matches!(Response::parse_head(b"HTTP/1.1 200 OK\n\n"), Err(BadHead::BareLineFeed)));
    assert!(Response::read_head(&mut format!("\r\n{HEAD}").as_bytes()).is_err());
}
