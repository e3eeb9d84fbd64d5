//! Each way that an upstream can fail has an error of its own, and leaves no socket open.

use lastcall::client::ClientErrorKind::{self, *};
use lastcall::{AbortController, AbortReason};

use super::rig::{OK, Outcome, Peer, Rig, Upstream, refusing};
use crate::support::{assert_has, ms};

#[track_caller]
pub fn expect(outcome: Outcome, kind: ClientErrorKind, status: u16) -> String {
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), error.to_http().status()), (kind, status), "{error}");
    assert!(!error.to_http().message().contains("127.0.0.1"));
    error.to_string()
}

#[test]
fn an_upstream_that_refuses() {
    let (address, _held) = refusing();
    let text = expect(Rig::new().get(&format!("http://{address}/a?key=secret")), Connect, 502);
    assert_has(&text, &format!("GET http://{address}/a: cannot connect"));
    assert_has(&text, "refused");
}

#[test]
fn an_upstream_that_never_answers() {
    let upstream = Upstream::start(Peer::expect_close);
    let mut rig = Rig::with(|limits| limits.response_timeout = ms(100));
    assert_has(&expect(rig.get(&upstream.url), ResponseTimeout, 504), "100 ms");
    upstream.finished();
}

#[test]
fn an_upstream_that_trickles_its_head() {
    let upstream = Upstream::start(|peer| peer.trickle("HTTP/1.1 200 OK\r\nX: "));
    let mut rig = Rig::with(|limits| limits.response_timeout = ms(100));
    expect(rig.get(&upstream.url), ResponseTimeout, 504);
    upstream.finished();
}

#[test]
fn an_upstream_that_trickles_its_body() {
    let upstream = Upstream::start(|peer| peer.trickle("HTTP/1.1 200 OK\r\n\r\n"));
    let mut rig = Rig::with(|limits| limits.total_timeout = ms(200));
    assert_has(&expect(rig.get(&upstream.url), TotalTimeout, 504), "200 ms");
    upstream.finished();
    let hurried = rig.client.get(&upstream.url).total_timeout(ms(50));
    assert_has(&expect(rig.send(hurried), TotalTimeout, 504), "50 ms");
}

#[test]
fn an_upstream_that_cuts_its_response() {
    for (response, kind) in [
        ("", Closed),
        ("HTTP/1.1 200 OK\r\nContent-", Truncated),
        ("HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf", Truncated),
        ("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhalf", Truncated),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0", Truncated),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n", Truncated),
    ] {
        let upstream =
            Upstream::start(|peer| peer.answer(if peer.number == 0 { response } else { OK }));
        expect(Rig::new().get(&upstream.url), kind, 502);
    }
}

#[test]
fn a_bad_response_fails_without_a_wait_for_more() {
    let ok = |rest: &str| format!("HTTP/1.1 200 OK\r\n{rest}");
    let long = "x".repeat(201);
    for (response, kind, cause) in [
        ("SSH-2.0-OpenSSH\r\n".to_owned(), Malformed, "HTTP/1.1 200 OK"),
        ("HTTP/1.1 101 Switching Protocols\r\n\r\n".to_owned(), Malformed, "another protocol"),
        ("HTTP/1.1 099 What\r\n\r\n".to_owned(), Malformed, "status"),
        (ok("Content-Length: 1\r\nContent-Length: 2\r\n\r\n"), Malformed, "disagree"),
        (ok("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), Malformed, "both"),
        (ok("Content-Length: 1\r\nTransfer-Encoding: gzip\r\n\r\n"), Malformed, "both"),
        (ok("Content-Length: 1\r\n 2\r\n\r\n"), Malformed, "not a number"),
        ("HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n".to_owned(), Malformed, "1.0"),
        (ok("Transfer-Encoding: chunked\r\n\r\nzz\r\n"), Malformed, "chunk"),
        (ok(&format!("X: {long}")), TooLarge, "head is over 200"),
        ("HTTP/1.1 100 Continue\r\n\r\n".repeat(9), TooLarge, "head is over 200"),
        (ok("Content-Length: 101\r\n\r\n"), TooLarge, "body is over 100"),
        (ok("Transfer-Encoding: chunked\r\n\r\nffffffffffffffff\r\n"), TooLarge, "body"),
        (ok(&format!("\r\n{long}")), TooLarge, "body"),
    ] {
        let upstream = Upstream::start(move |peer| (peer.answer(&response), peer.expect_close()));
        let mut rig = Rig::with(|it| (it.max_head_bytes, it.max_body_bytes) = (200, 100));
        assert_has(&expect(rig.get(&upstream.url), kind, 502), cause);
        upstream.finished();
    }
}

#[test]
fn a_signal_that_has_fired_stops_the_call_before_it_connects() {
    let upstream = Upstream::start(|peer| (peer.number, peer.answer(OK)));
    let mut rig = Rig::new();
    let controller = AbortController::new(&rig.lp);
    controller.abort(AbortReason::TimedOut);
    let call = rig.client.post(&upstream.url).signal(&controller.signal());
    expect(rig.send(call), Aborted(AbortReason::TimedOut), 504);
    rig.get(&upstream.url).unwrap();
    assert_eq!(upstream.finished().0, 0);
}

#[test]
fn calls_over_the_limit_fail_until_others_end() {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let mut rig = Rig::with(|limits| limits.max_calls_per_host = 2);
    for _ in 0..2 {
        let mut outcomes = rig.send_all([(); 3].map(|()| rig.client.get(&upstream.url)));
        expect(outcomes.pop().unwrap(), TooManyCalls, 502);
        assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
    }
}
