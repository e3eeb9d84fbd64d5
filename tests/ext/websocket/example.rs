//! The example, as a process with real signals.

use std::net::SocketAddr;
use std::process::Command;

use super::frames::*;
use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::process::{Process, example};

fn open(address: SocketAddr, target: &str) -> Client {
    let mut client = Client::connect(address);
    assert_eq!(client.send(opening(target)).response().status, 101);
    client
}

#[test]
fn mute_clients_get_1001_and_the_exit_is_clean_even_with_a_window_past_the_deadline() {
    let settings =
        [("CLOSE_WINDOW_MS", "600000"), ("SHUTDOWN_TIMEOUT_MS", "4000"), ("WATCHDOG", "0")];
    let (server, address) = Process::serve(example("websocket").envs(settings));
    let mut clients = ["/chat", "/chat", "/"].map(|target| open(address, target));
    expect_frame(&mut clients[2].send(frame(TEXT, "echo")).stream, TEXT, "echo");
    expect_frame(&mut clients[1].send(frame(TEXT, "all")).stream, TEXT, "all");
    expect_frame(&mut clients[0].stream, TEXT, "all");
    server.signal("TERM");
    server.expect_exit(0);
    for mut client in clients {
        expect_close(&mut client.stream, 1001);
        client.expect_eof();
    }
}

#[test]
fn a_client_left_with_half_a_message_is_named_and_the_exit_code_is_1() {
    let (server, address) = Process::serve(example("websocket").env("SHUTDOWN_TIMEOUT_MS", "1500"));
    let [_stalled, mut talker] = ["/chat", "/chat"].map(|target| open(address, target));
    // Only once this is back is it certain that both are in the room.
    expect_frame(&mut talker.send(frame(TEXT, "all")).stream, TEXT, "all");
    // More than the 4 MiB that the kernel takes, since only Linux tells what is still in there.
    let message = vec![0; 1 << 20];
    for _ in 0..5 {
        expect_frame(&mut talker.send(frame(BINARY, &message)).stream, BINARY, &message);
    }
    server.signal("TERM");
    let log = server.expect_exit(1);
    assert_has(&log, "gave up on GET /chat");
    assert_has(&log, "bytes undelivered");
}

#[test]
#[ignore = "needs python3-websockets"]
fn pythons_client_sees_1001() {
    let (server, address) = Process::serve(&mut example("websocket"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ext/websocket/clients.py");
    let mut python =
        Process::spawn(Command::new("/usr/bin/python3").arg(script).arg(format!("ws://{address}")));
    python.wait_for("waiting");
    server.signal("TERM");
    let said = python.expect_exit(0);
    assert_has(&said, "left with 4000\nrefused with 1009\n");
    assert_has(&said, "closed with 1001 1001 the server is shutting down");
    server.expect_exit(0);
}
