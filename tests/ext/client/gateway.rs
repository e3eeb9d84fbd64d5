//! The gateway example, as a child process.

use std::process::Command;
use std::sync::mpsc;

use super::rig::{OK, Upstream};
use crate::support::client::{Client, get, post};
use crate::support::process::{Process, example};
use crate::support::{PATIENCE, assert_has};

/// With no deadline, so that a slow machine changes no answer.
pub fn gateway(upstreams: &str) -> Command {
    let mut command = example("gateway");
    command.env("UPSTREAMS", upstreams).env("DEADLINE_MS", "0");
    command
}

#[test]
fn it_forwards_and_leaves_at_once_with_a_connection_kept() {
    let upstream = Upstream::start(|peer| {
        let created = "HTTP/1.1 201 \r\nContent-Type: a/b\r\nContent-Length: 2\r\n\r\nok";
        (peer.answer(created), peer.expect_close())
    });
    let (server, address) = Process::serve(&mut gateway(&format!(" a = {}/v1/", upstream.url)));
    let mut client = Client::connect(address);
    assert_eq!(client.get("/a/%2E%2e/admin").status, 400);
    let response = client.send(post("/a/x%2Fy?q=1", "hello")).response();
    assert_eq!((response.status, response.text()), (201, "ok"));
    assert_eq!(response.header("content-type"), Some("a/b"));
    server.signal("TERM");
    server.expect_exit(0);
    let (request, ()) = upstream.finished();
    assert!(request.starts_with("POST /v1/x%2Fy?q=1 ") && request.ends_with("hello"), "{request}");
}

#[test]
fn the_deadline_closes_the_downstream_call() {
    let upstream = Upstream::start(|peer| (peer.request(), peer.expect_close()));
    let mut command = gateway(&format!("a={}", upstream.url));
    let (mut server, address) = Process::serve(command.env_remove("DEADLINE_MS"));
    assert_eq!(Client::connect(address).get("/a/").status, 504);
    upstream.finished();
    server.wait_for("the call to the upstream was aborted: timed out");
}

#[test]
fn a_slow_upstream_gets_five_of_fifty_while_the_rest_of_the_gateway_works() {
    let (arrived, arrivals) = mpsc::channel();
    let slow = Upstream::start(move |peer| {
        peer.request();
        let (release, released) = mpsc::channel();
        arrived.send(release).unwrap();
        released.recv().is_ok_and(|()| peer.send(OK))
    });
    let fast = Upstream::start(|peer| peer.answer(OK));
    let (_server, address) =
        Process::serve(&mut gateway(&format!("a={},b={}", slow.url, fast.url)));

    let (answered, answers) = mpsc::channel();
    for _ in 0..50 {
        let answered = answered.clone();
        std::thread::spawn(move || answered.send(Client::connect(address).get("/a/").status));
    }
    let next_status = |()| answers.recv_timeout(PATIENCE).unwrap();
    assert_eq!([(); 45].map(next_status), [503; 45]);
    assert_eq!(Client::connect(address).get("/b/").text(), "ok");
    assert_eq!(Client::connect(address).get("/readyz").status, 200);
    for _ in 0..5 {
        arrivals.recv_timeout(PATIENCE).unwrap().send(()).unwrap();
    }
    assert_eq!([(); 5].map(next_status), [200; 5]);
}

#[test]
#[cfg(target_os = "linux")]
fn failed_calls_leak_no_descriptor_and_no_permit() {
    let (refuses, _held) = super::rig::refusing();
    let cuts = Upstream::start(|peer| peer.answer(&OK[..OK.len() - 1]));
    let (arrived, arrivals) = mpsc::channel();
    let hangs = Upstream::start(move |peer| (arrived.send(peer.request()), peer.expect_close()));
    let upstreams = format!("refuses=http://{refuses},cuts={},hangs={}", cuts.url, hangs.url);
    let (server, address) = Process::serve(&mut gateway(&upstreams));
    let count_open = || std::fs::read_dir(format!("/proc/{}/fd", server.id())).unwrap().count();

    let mut client = Client::connect(address);
    client.get("/readyz");
    let before = count_open();
    for _ in 0..10 {
        assert_has(client.get("/refuses/").text(), "cannot connect");
        assert_has(client.get("/cuts/").text(), "cut short");
        let mut impatient = Client::connect(address);
        impatient.send(get("/hangs/"));
        arrivals.recv_timeout(PATIENCE).unwrap();
        drop(impatient);
        hangs.finished().0.unwrap();
    }
    crate::support::turn_until(&mut lastcall::Loop::new().unwrap(), |_| count_open() == before);
}

#[test]
fn a_bad_upstream_stops_the_start() {
    for (upstreams, cause) in
        [("a", "name=url"), ("a=localhost", "http://"), ("{a=http://localhost", "one-word")]
    {
        assert_has(&Process::spawn(&mut gateway(upstreams)).expect_exit(1), cause);
    }
}
