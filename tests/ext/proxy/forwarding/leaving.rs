//! A client that closes its sending side, and one that has really gone.

use std::net::Shutdown;

use super::{Closing, Front, meeting};
use crate::ext::client::rig::{OK, Upstream, refusing};
use crate::support::client::{Client, get, post};

fn half_closed(front: &Front, request: &str) -> Client {
    let mut client = front.connect();
    client.send(request).stream.get_ref().shutdown(Shutdown::Write).unwrap();
    client
}

#[test]
fn the_upstream_gets_the_whole_request_and_a_fin_and_its_answer_is_delivered() {
    let upstream = Upstream::start(|peer| {
        let request = peer.request();
        assert_eq!(peer.rest(), b"");
        peer.send(&format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", request.len()));
        peer.send(&request);
    });
    let front = Front::new(&upstream.url);
    for size in [0, 9, 3_000_000] {
        let body = "x".repeat(size);
        let mut client = half_closed(&front, &post("/", &body));
        assert!(client.response().text().ends_with(&format!("\r\n\r\n{body}")));
        client.expect_eof();
    }
}

#[test]
fn each_pipelined_request_is_answered_and_no_half_closed_connection_is_kept() {
    // Neither connection is closed by the upstream until both have been used.
    let (both_have_answered, _) = meeting();
    let upstream = Upstream::start(move |peer| {
        (peer.request(), peer.rest(), peer.send(OK), both_have_answered())
    });
    let front = Front::new(&upstream.url);
    let mut client = half_closed(&front, &(get("/") + &post("/", "hi")));
    assert_eq!([(); 2].map(|()| client.response().status), [200; 2]);
}

/// As Node does.
#[test]
fn an_upstream_that_takes_a_fin_for_a_goodbye_causes_no_retry_and_no_502() {
    let upstream = Upstream::start(|peer| match peer.number {
        0 => _ = (peer.answer(OK), peer.request(), peer.rest()),
        _ => _ = peer.answer(OK),
    });
    let front = Front::new(&upstream.url);
    front.connect().get("/");
    half_closed(&front, &get("/")).expect_eof();
}

#[test]
fn an_upstream_that_is_down_still_gives_502() {
    let (address, _held) = refusing();
    let front = Front::new(&format!("http://{address}"));
    assert_eq!(half_closed(&front, &get("/")).response().status, 502);
}

/// Its first bytes draw a reset. No second write is needed to learn of that.
#[test]
fn a_client_that_has_gone_frees_an_upstream_that_answers_and_goes_quiet() {
    let ((has_answered, wait_for_answer), (may_end, let_end)) = (meeting(), meeting());
    let upstream = Upstream::start(move |peer| {
        peer.expect_close();
        peer.send("HTTP/1.1 200 OK\r\n\r\n");
        (has_answered(), may_end())
    });
    let front = Front::new(&upstream.url);
    drop(half_closed(&front, &get("/")));
    wait_for_answer();
    front.close(Closing::Proxy)();
    let_end();
}

#[test]
#[cfg(all(target_os = "linux", not(lastcall_posix), not(lastcall_qemu)))]
#[allow(unsafe_code)]
fn and_one_that_never_answers() {
    use std::os::fd::AsRawFd;

    let ((has_fin, wait_for_fin), (may_end, let_end)) = (meeting(), meeting());
    let upstream = Upstream::start(move |peer| (peer.rest(), has_fin(), may_end()));
    let front = Front::new(&upstream.url);
    let client = half_closed(&front, &get("/"));
    // The client's kernel forgets a closed socket after this many seconds, in place of 60.
    let (socket, seconds) = (client.stream.get_ref().as_raw_fd(), &1 as *const libc::c_int);
    // SAFETY: the kernel reads one `c_int`.
    let set = unsafe {
        libc::setsockopt(socket, libc::IPPROTO_TCP, libc::TCP_LINGER2, seconds.cast(), 4)
    };
    assert_eq!(set, 0);
    wait_for_fin();
    drop(client);
    front.close(Closing::Proxy)();
    let_end();
}
