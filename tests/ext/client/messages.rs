//! What goes on the wire, and what is made of the reply.

use lastcall::client::ClientErrorKind::InvalidRequest;

use super::faults::expect;
use super::rig::{OK, Rig, Upstream};
use crate::support::{assert_has, ms};

#[test]
fn the_callers_text_stays_in_its_place() {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let mut rig = Rig::new();
    let url = format!("{}/a b/é%20\r\nX: y?z=1#top", upstream.url);
    let call = rig.client.request("put", &url).query("q&", "a=b #%").body("hello");
    rig.send(call.header("X-Id", "7").header("content-LENGTH", "1")).unwrap();
    let line = "PUT /a%20b/%C3%A9%20%0D%0AX:%20y?z=1&q%26=a%3Db%20%23%25 HTTP/1.1";
    let agent = concat!("User-Agent: lastcall/", env!("CARGO_PKG_VERSION"));
    let rest = format!("{agent}\r\nX-Id: 7\r\nContent-Length: 5\r\n\r\nhello");
    assert_eq!(upstream.finished(), format!("{line}\r\nHost: {}\r\n{rest}", upstream.address));

    rig.send(rig.client.post(&upstream.url).header("host", "other").header("user-agent", "me"))
        .unwrap();
    let headers = "host: other\r\nuser-agent: me\r\nContent-Length: 0";
    assert_eq!(upstream.finished(), format!("POST / HTTP/1.1\r\n{headers}\r\n\r\n"));
}

#[test]
fn a_bad_request_is_an_error_that_names_the_cause() {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let (mut rig, url, address) = (Rig::new(), &upstream.url, upstream.address);
    let client = rig.client.clone();
    for (call, cause) in [
        (client.get(&address.to_string()), "must start with http://"),
        (client.get("http:///path"), "host"),
        (client.get("http://a b/"), "host"),
        (client.get("http://localhost:65536"), "port"),
        (client.get(&format!("http://me:secret@{address}")), "credentials"),
        (client.request("GET /", url), "not a method"),
        (client.get(url).header("X Y", "1"), "valid name"),
        (client.get(url).header("X", "secret\r\nY: 2"), "control character"),
        (client.get(url).header("Host", "a").header("Host", "b"), "twice"),
    ] {
        let text = expect(rig.send(call), InvalidRequest, 500);
        assert_has(&text, cause);
        assert!(!text.contains("secret"), "{text}");
    }
}

#[test]
#[cfg(not(feature = "tls"))]
fn https_without_the_feature_names_it() {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let (mut rig, url) = (Rig::new(), format!("https://{}", upstream.address));
    let kind = lastcall::client::ClientErrorKind::TlsUnavailable;
    assert_has(&expect(rig.get(&url), kind, 500), "`tls` feature");
    assert_eq!(rig.client.resolve(&rig.lp, &url).unwrap_err().kind(), kind);
}

#[test]
fn every_framing_is_read_whole_or_in_pieces() {
    for (method, response, status, body) in [
        ("GET", "HTTP/1.1 500 Oh: no\r\nx-id:  7 \r\ncontent-length: 2\r\n\r\nok", 500, "ok"),
        ("GET", "HTTP/1.0 200\nX-Id: 7\n\nto the end", 200, "to the end"),
        ("GET", "HTTP/1.1 103 Hints\r\nX-Id: 6\r\n\r\nHTTP/1.1 204 \r\nX-ID: 7\r\n\r\n", 204, ""),
        ("GET", "HTTP/1.1 304 Same\r\nX-Id: 7\r\nContent-Length: 9\r\n\r\n", 304, ""),
        ("HEAD", "HTTP/1.1 200 OK\r\nX-Id: 7\r\nContent-Length: 99999999999\r\n\r\n", 200, ""),
        (
            "GET",
            "HTTP/1.1 200 OK\r\nX-Id: 7\r\nTransfer-Encoding: Chunked\r\n\r\n\
             1;a\r\no\r\n1\r\nk\r\n0\r\nT: t\r\n\r\n",
            200,
            "ok",
        ),
    ] {
        for piece in [1, response.len()] {
            let upstream = Upstream::start(move |peer| {
                peer.request();
                for at in (0..response.len()).step_by(piece) {
                    peer.send(&response[at..at + piece]);
                    std::thread::sleep(ms(1));
                }
            });
            let mut rig = Rig::new();
            let got = rig.send(rig.client.request(method, &upstream.url)).expect(response);
            assert_eq!((got.status(), got.header("X-Id"), &*got.text()), (status, Some("7"), body));
        }
    }
}

#[test]
fn what_a_client_has_to_cope_with_is_read() {
    let ok = |rest: &str| format!("HTTP/1.1 200 OK\r\nX: a b\r\n{rest}");
    let chunks = "2\r\nok\r\n0\r\n\r\n";
    for (response, status, body) in [
        ("HTTP/1.1 200 OK\r\nX: a \r\n\t b\r\nContent-Length:\r\n 2\r\n\r\nok!".into(), 200, "ok"),
        ("HTTP/1.1 200 OK\r\nX : a b\r\nContent-Length\t: 2\r\n\r\nok!".into(), 200, "ok"),
        ("HTTP/1.1 999 Denied\r\nX: a b\r\n\r\nok".into(), 999, "ok"),
        ("\r\nHTTP/1.2  600  Später\r\nX: a b\r\n\r\nok".into(), 600, "ok"),
        ("HTTP/1.1 304 Same\r\nX: a b\r\nContent-Length: -1\r\n\r\n".into(), 304, ""),
        (ok("Transfer-Encoding: identity\r\n\r\nok"), 200, "ok"),
        (ok(&format!("Transfer-Encoding: gzip, chunked\r\n\r\n{chunks}")), 200, "ok"),
        (ok(&format!("Transfer-Encoding: chunked, gzip\r\n\r\n{chunks}")), 200, chunks),
        (ok("Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n"), 200, "ok"),
    ] {
        let sent: String = String::clone(&response);
        let upstream = Upstream::start(move |peer| peer.answer(&sent));
        let got = Rig::new().get(&upstream.url).expect(&response);
        assert_eq!((got.status(), got.header("X"), &*got.text()), (status, Some("a b"), body));
    }
}

#[test]
fn a_folded_line_cannot_pass_for_a_header() {
    let response = "HTTP/1.1 200 OK\r\nX: a\r\n Content-Length: 1\r\n\r\nok";
    let got = Rig::new().get(&Upstream::start(|peer| peer.answer(response)).url).unwrap();
    assert_eq!(got.headers().collect::<Vec<_>>(), [("X", &b"a Content-Length: 1"[..])]);
    assert_eq!(got.text(), "ok");
}

#[test]
fn bodies_larger_than_the_sockets_buffers_go_both_ways() {
    let upstream = Upstream::start(|peer| {
        let request = peer.request();
        let body = request.split_once("\r\n\r\n").unwrap().1;
        peer.send(&format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()))
    });
    let (mut rig, body) = (Rig::new(), "0123456".repeat(1_000_000));
    let response = rig.send(rig.client.post(&upstream.url).body(body.clone())).unwrap();
    assert!(response.text() == body);
}

#[test]
fn a_refusal_that_comes_in_the_middle_of_an_upload_is_the_response() {
    let upstream = Upstream::start(|peer| {
        peer.head();
        peer.send("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
    });
    let mut rig = Rig::new();
    let response = rig.send(rig.client.post(&upstream.url).body(vec![0; 20_000_000]));
    assert_eq!(response.unwrap().status(), 413);
}
