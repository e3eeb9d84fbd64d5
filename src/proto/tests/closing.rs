//! Which request is the last, and how the connection may close after it.

use super::{CHUNKED, GET, at, handling, request, respond};
use crate::proto::{CloseReason, Connection, Limits};

const LAST_GET: &str = "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n";

/// How many responses go out, up to the one that says `Connection: close`, to a client that has
/// sent `waiting` by the cut-off and never stops.
fn responses_after_cut_off(waiting: &str) -> usize {
    let mut conn = handling(GET);
    conn.set_cut_off(waiting.as_bytes());
    let mut count = 1;
    while !respond(&mut conn, 200, Some(0)).0.contains("Connection: close") {
        assert!(count < 100, "the cut-off never came");
        request(&mut conn, GET, at(0));
        count += 1;
    }
    assert_eq!(conn.close_reason(), Some(CloseReason::Shutdown));
    assert!(!conn.is_between_requests());
    count
}

#[test]
fn the_cut_off_takes_in_the_whole_requests_and_no_part_of_one() {
    let sized = format!("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n{GET}", GET.len());
    let requests = [GET.into(), sized, format!("\r\n{CHUNKED}1\r\na\r\n0\r\n\r\n")];
    let mut whole = String::new();
    for (count, next) in requests.iter().enumerate() {
        for offset in 0..next.len() {
            let waiting = whole.clone() + &next[..offset];
            assert_eq!(responses_after_cut_off(&waiting), 1 + count, "{waiting:?}");
        }
        whole += next;
    }
    assert_eq!(responses_after_cut_off(&whole), 4);
}

#[test]
fn the_cut_off_takes_in_a_malformed_request_and_nothing_behind_it() {
    assert_eq!(responses_after_cut_off(&format!("{GET}nonsense\r\n\r\n{GET}")), 3);
    assert_eq!(responses_after_cut_off(&format!("{CHUNKED}z\r\n{GET}")), 2);
}

#[test]
fn the_first_reason_to_close_stands_unless_the_connection_is_cut() {
    let mut conn = handling(LAST_GET);
    conn.close_after(CloseReason::HandlerAsked);
    assert_eq!(conn.close_reason(), Some(CloseReason::ClientAsked));
    conn.close_now(CloseReason::Forced);
    assert_eq!(conn.close_reason(), Some(CloseReason::Forced));
}

#[test]
fn a_close_is_abrupt_only_if_the_client_asked_sent_no_more_and_got_little() {
    let may_close_abruptly = |head, written, has_stray_input| {
        let mut conn = handling(head);
        if has_stray_input {
            conn.discarded_input(at(0));
        }
        conn.close_after(CloseReason::HandlerAsked);
        respond(&mut conn, 200, Some(0));
        conn.wrote(written);
        conn.may_close_abruptly()
    };
    assert!(may_close_abruptly(LAST_GET, 16 * 1024, false));
    assert!(!may_close_abruptly(LAST_GET, 16 * 1024 + 1, false));
    assert!(!may_close_abruptly(LAST_GET, 1 << 20, false));
    assert!(!may_close_abruptly(LAST_GET, 1, true));
    assert!(!may_close_abruptly(GET, 1, false));
}

#[test]
fn an_answer_before_the_body_ends_the_connection() {
    let mut conn = Connection::new(at(0));
    conn.read_head(CHUNKED.as_bytes(), &mut Default::default(), &Limits::default(), at(0)).unwrap();
    assert!(respond(&mut conn, 403, Some(0)).0.contains("Connection: close"));
    assert_eq!(conn.close_reason(), Some(CloseReason::Refused));
}
