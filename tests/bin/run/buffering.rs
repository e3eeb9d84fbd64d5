//! `--buffer-requests`: the application gets a request only when it is whole.

use std::fs;
use std::io::Read;

use super::{APP, Running, run};
use crate::support::assert_has;
use crate::support::client::{Client, post};
use crate::support::folder::Folder;

const CHUNKED: &str = "POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";

fn announcing(length: usize) -> String {
    let head = "POST /echo HTTP/1.1\r\nHost: a\r\nExpect: 100-continue";
    format!("{head}\r\nContent-Length: {length}\r\n\r\n")
}

#[test]
#[ignore = "needs gunicorn and python3-django"]
fn django_gets_a_chunked_body_and_a_slow_upload_leaves_its_one_worker_free() {
    let folder = Folder::new();
    fs::write(folder.join("shop.py"), include_str!("../../apps/real/shop.py")).unwrap();
    let words = "--buffer-requests /usr/bin/python3 -m gunicorn -t 0 -b 127.0.0.1:{port} shop:wsgi";
    let running = Running::start(run(&folder).args(words.split(' ')));
    let mut slow = Client::connect(running.address);
    assert_eq!(slow.send(announcing(8)).response().status, 100);
    slow.send("half");

    let mut chunked = Client::connect(running.address);
    chunked.send(CHUNKED).send("3\r\none\r\n3\r\ntwo\r\n0\r\n\r\n");
    assert_eq!(chunked.response().text(), "onetwo");
    assert_eq!(slow.send("more").response().text(), "halfmore");
    drop((slow, chunked));
    running.stop();
}

#[test]
fn a_body_as_large_as_the_bound_is_held_once_and_a_larger_one_is_refused_at_once() {
    const BOUND: usize = 24 << 20;
    let folder = Folder::new();
    let flags = ["--buffer-requests", "--max-buffered-bytes=24MB", APP];
    let running = Running::start(run(&folder).args(flags));
    let send = |request| Client::connect(running.address).send(request).response();
    for request in [announcing(BOUND + 1), format!("{CHUNKED}{:x}\r\n", BOUND + 1)] {
        let response = send(request);
        assert_eq!(response.status, 413);
        assert_has(response.text(), "25165824 bytes (MAX_BUFFERED_BYTES)");
    }
    assert_eq!(send(post("/echo", "warm")).text(), "warm");
    let before = running.log.peak_kib();
    let body = "0123456789abcdef".repeat(BOUND / 16);
    assert!(send(post("/echo", &body)).text() == body);
    let grown = (running.log.peak_kib() - before) as usize * 1024;
    // An emulator has an allocator and memory of its own.
    assert!(grown < BOUND * 3 / 2 || cfg!(lastcall_qemu), "it grew by {grown} bytes");
    running.stop();
}

/// It answers an upgrade with 101, and then sends back each byte.
const MIRROR: &str = r#"
require('http').createServer().on('upgrade', (req, socket) => {
  socket.write('HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n');
  socket.pipe(socket);
}).listen(process.env.PORT, '127.0.0.1')"#;

#[test]
#[ignore = "needs node"]
fn a_websocket_is_not_collected() {
    let folder = Folder::new();
    let running = Running::start(run(&folder).args(["--buffer-requests", "node", "-e", MIRROR]));
    let mut client = Client::connect(running.address);
    client.send("GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n");
    assert_eq!(client.response().status, 101);
    let (frame, mut echo) = (*b"\x81\x82\0\0\0\0hi", [0; 8]);
    client.send(frame).stream.read_exact(&mut echo).unwrap();
    assert_eq!(echo, frame);
    drop(client);
    running.stop();
}
