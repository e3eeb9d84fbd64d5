//! Typed JSON in a call and in its response.

use std::collections::BTreeMap;

use lastcall::client::ClientErrorKind::{InvalidRequest, Malformed};

use super::faults::expect;
use super::rig::{OK, Rig, Upstream};
use crate::support::assert_has;

#[test]
fn a_value_is_sent_with_one_content_type() {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let mut rig = Rig::new();
    let (client, own) = (rig.client.clone(), "application/merge-patch+json");
    let post = || client.post(&upstream.url);
    for (call, content_type) in [
        (post().json(&[1, 2]), "application/json"),
        (post().json(&[1, 2]).header("Content-Type", own), own),
        (post().header("Content-Type", own).json(&[1, 2]), own),
    ] {
        rig.send(call).unwrap();
        let request = upstream.finished();
        assert_has(&request, &format!("Type: {content_type}\r\nContent-Length: 5\r\n\r\n[1,2]"));
        assert_eq!(request.matches("Content-Type").count(), 1);
    }
    let unwritable = post().json(&BTreeMap::from([((1, 2), 3)]));
    assert_has(&expect(rig.send(unwritable), InvalidRequest, 500), "cannot be written as JSON");
}

#[test]
fn an_answer_that_does_not_fit_is_the_upstreams_fault() {
    let answer = "HTTP/1.1 201 Created\r\nContent-Length: 12\r\n\r\n{\"port\":300}";
    let upstream = Upstream::start(|peer| peer.answer(answer));
    let response = Rig::new().get(&upstream.url).unwrap();
    assert_eq!(response.json::<BTreeMap<String, u16>>().unwrap()["port"], 300);

    let error = response.json::<BTreeMap<String, u8>>().unwrap_err();
    assert_eq!((error.kind(), error.to_http().status()), (Malformed, 502));
    assert_has(&error.to_string(), "its 201 is not the expected JSON: port: invalid value");
}
