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
    let rest = "X-Id: 7\r\nContent-Length: 5\r\n\r\nhello";
    assert_eq!(upstream.finished(), format!("{line}\r\nHost: {}\r\n{rest}", upstream.address));

    rig.send(rig.client.post(&upstream.url).header("host", "other")).unwrap();
    assert_eq!(upstream.finished(), "POST / HTTP/1.1\r\nhost: other\r\nContent-Length: 0\r\n\r\n");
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
