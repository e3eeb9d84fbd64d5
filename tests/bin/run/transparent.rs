//! Real servers give a client what they would give it directly, and no more.

use std::fs;
use std::net::Shutdown;

use super::{GATED, Running, run, run_script};
use crate::support::client::{Client, get, post};
use crate::support::folder::Folder;

fn django(folder: &Folder) -> Running {
    fs::write(folder.join("shop.py"), include_str!("../../apps/real/shop.py")).unwrap();
    let gunicorn = "/usr/bin/python3 -m gunicorn --threads 4 -b 127.0.0.1:{port} shop:wsgi";
    Running::start(run(folder).args(gunicorn.split(' ')))
}

fn half_closed(running: &Running, request: &str) -> Client {
    let mut client = Client::connect(running.address);
    client.send(request).stream.get_ref().shutdown(Shutdown::Write).unwrap();
    client
}

#[test]
#[ignore = "needs gunicorn and python3-django"]
fn gunicorn_believes_nothing_that_a_client_says_in_a_proxys_name() {
    let folder = Folder::new();
    let running = django(&folder);
    let ask = |path: &str, header: &str| {
        let request = format!("GET {path} HTTP/1.1\r\nHost: a\r\n{header}\r\n\r\n");
        Client::connect(running.address).send(request).response()
    };
    assert_eq!(ask("/admin", "A: b").status, 403);
    assert_eq!(ask("/x/admin", "SCRIPT_NAME: /x").status, 404);
    for header in ["X-Forwarded-Ssl: on", "X-Forwarded-Protocol: ssl", "X-Forwarded-Proto: https"] {
        assert_eq!(ask("/origin", header).text(), "http://a/origin");
    }
    running.stop();
}

#[test]
#[ignore = "needs gunicorn and python3-django"]
fn gunicorn_answers_after_a_refused_upload_and_a_half_close() {
    let folder = Folder::new();
    let running = django(&folder);
    let send = |request| Client::connect(running.address).send(request).response();
    for _ in 0..50 {
        assert_eq!(send(post("/refuse", &"x".repeat(100_000))).status, 413);
        assert_eq!(send(post("/echo", "hi")).text(), "hi");
    }
    assert_eq!(half_closed(&running, &post("/echo", "hi")).response().text(), "hi");
    running.stop();
}

#[test]
#[ignore = "needs node and node-express"]
fn node_takes_a_half_close_for_a_goodbye_and_that_is_no_error() {
    let folder = Folder::new();
    fs::write(folder.join("express.js"), include_str!("../../apps/real/express.js")).unwrap();
    let mut command = run(&folder);
    let running =
        Running::start(command.env("NODE_PATH", "/usr/share/nodejs").args(["node", "express.js"]));
    half_closed(&running, &get("/slow?ms=600000")).expect_eof();
    let log = running.stop();
    assert!(!log.contains("ERROR"), "{log}");
}

#[test]
fn a_half_closed_request_waits_for_the_application_to_start() {
    let folder = Folder::new();
    fs::write(folder.join("wait"), "").unwrap();
    let running = Running::early(&mut run_script(&folder, GATED));
    let mut client = half_closed(&running, &get("/pid"));
    fs::remove_file(folder.join("wait")).unwrap();
    assert_eq!(client.response().status, 200);
    running.stop();
}
