//! The binary's `/events` and `examples/streams.rs`, as child processes.

use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::thread;

use super::subscriber::{Subscriber, get_after};
use crate::http::rig::FLOOD_BYTES;
use crate::support::client::{Client, Response, get, read_chunk};
use crate::support::process::{Process, example, lastcall};
use crate::support::{PATIENCE, assert_has, ms, uninterrupted};

const GIB: u64 = 1 << 30;

fn put(address: SocketAddr, target: &str, length: u64) -> Client {
    let mut client = Client::connect(address);
    client.send(format!("PUT {target} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n"));
    client
}

/// Reads chunks up to the last, and keeps only their size.
fn count_chunks(client: &mut Client) -> u64 {
    let mut chunk = Vec::new();
    let sizes = std::iter::repeat_with(|| {
        chunk.clear();
        read_chunk(&mut client.stream, &mut chunk).unwrap()
    });
    sizes.take_while(|&size| size > 0).sum()
}

fn begin_download(address: SocketAddr, size: u64) -> Client {
    let mut client = Client::connect(address);
    client.send(get(&format!("/download?n={size}")));
    assert_eq!(Response::read_head(&mut client.stream).unwrap().status, 200);
    client
}

#[test]
fn events_resume_from_the_last_id_and_end_whole_at_sigterm() {
    let (server, address) = Process::serve(&mut lastcall());
    let mut client = Client::connect(address);
    let refusal = client.send(get_after("/events", "soon")).response();
    assert_eq!(refusal.status, 400);
    assert_has(refusal.text(), "Last-Event-ID");

    client.send(get_after("/events", "41"));
    let mut events = Subscriber::new(client.stream);
    events.expect(&[":", "id: 42\ndata: tick 42", "id: 43\ndata: tick 43"]);
    server.signal("TERM");
    events.for_each(|later| assert_has(&later, "tick"));
    server.expect_exit(0);
}

#[test]
fn a_download_finishes_after_sigterm() {
    let (server, address) = Process::serve(example("streams").env("SHUTDOWN_TIMEOUT_MS", "30000"));
    let mut client = begin_download(address, FLOOD_BYTES as u64);
    server.signal("TERM");
    assert_eq!(count_chunks(&mut client), FLOOD_BYTES as u64);
    drop(client);
    server.expect_exit(0);
}

#[test]
fn the_echo_stops_reading_from_a_client_that_does_not_read_and_loses_nothing() {
    let (_server, address) = Process::serve(&mut example("streams"));
    let flood = (0..=250).collect::<Vec<u8>>().repeat(2 * FLOOD_BYTES / 251);
    let mut client = put(address, "/echo", flood.len() as u64);
    let mut socket = client.stream.get_ref().try_clone().unwrap();
    socket.set_write_timeout(Some(ms(200))).unwrap();
    let mut unsent = &flood[..];
    let stall = loop {
        match uninterrupted(|| socket.write(unsent)) {
            Ok(count) => unsent = &unsent[count..],
            Err(error) => break error,
        }
        assert!(!unsent.is_empty(), "it never pushed back");
    };
    assert_eq!(stall.kind(), ErrorKind::WouldBlock);
    socket.set_write_timeout(Some(PATIENCE)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| socket.write_all(unsent).unwrap());
        assert!(client.response().body == flood);
    });
}

fn assert_constant_memory(what: &str, transfer: impl FnOnce(SocketAddr)) {
    let (server, address) = Process::serve(&mut example("streams"));
    let before = server.peak_kib();
    transfer(address);
    let growth = server.peak_kib().saturating_sub(before);
    println!("the {what} grew the process by {growth} KiB");
    assert!(growth < 4096);
}

fn send_a_gib(mut to: impl Write) {
    let piece = vec![7; 1 << 20];
    (0..GIB >> 20).for_each(|_| to.write_all(&piece).unwrap());
}

#[test]
#[ignore = "moves 1 GiB, and reads /proc"]
fn a_gib_uploaded_grows_the_process_by_less_than_4_mib() {
    assert_constant_memory("upload", |address| {
        let mut client = put(address, "/count", GIB);
        send_a_gib(client.stream.get_ref());
        assert_eq!(client.response().text(), format!("{GIB} bytes\n"));
    });
}

#[test]
#[ignore = "moves 1 GiB, and reads /proc"]
fn a_gib_downloaded_grows_the_process_by_less_than_4_mib() {
    assert_constant_memory("download", |address| {
        assert_eq!(count_chunks(&mut begin_download(address, GIB)), GIB);
    });
}

#[test]
#[ignore = "moves 1 GiB each way, and reads /proc"]
fn a_gib_echoed_grows_the_process_by_less_than_4_mib() {
    assert_constant_memory("echo", |address| {
        let mut client = put(address, "/echo", GIB);
        let socket = client.stream.get_ref().try_clone().unwrap();
        let sender = thread::spawn(|| send_a_gib(socket));
        assert_eq!(Response::read_head(&mut client.stream).unwrap().status, 200);
        assert_eq!(count_chunks(&mut client), GIB);
        sender.join().unwrap();
    });
}
