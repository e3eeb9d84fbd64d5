use std::time::Duration;

use process_rig::Signal;

use super::Stage;
use super::pieces::send_in_pieces;
use crate::check::{Check, Verdict, watch};
use crate::client::{Client, echo, get, large_body};
use crate::server::Server;

pub const STAGE: Stage = Stage {
    number: 6,
    title: "Finish what is in flight",
    page: "6-in-flight.md",
    checks: &[
        Check {
            name: "a half-sent request is answered",
            settings: &[],
            does: "Sent half a head, and then SIGTERM. Once new connections were refused, sent the \
                rest.",
            think: "What should end at the signal, and what should go on? How does this client \
                learn that it must not send another request?",
            run: |server| half_sent_request(server, 1),
        },
        Check {
            name: "a running request is answered",
            settings: &[],
            does: "Asked for a /slow of several seconds, and sent SIGTERM while it waited.",
            think: "Do timers still run after the signal? No fixed wait suits every request, so what \
                keeps the loop alive until this response is out, and lets it end afterwards?",
            run: running_request,
        },
        Check {
            name: "a slow reader gets everything",
            settings: &[],
            does: "Had 8 MiB echoed, read only the head, and sent SIGTERM. Once new connections \
                were refused, read the rest.",
            think: "Is a request finished when you have made its response, or when the response \
                has left?",
            run: |server| slow_reader(server, b""),
        },
        Check {
            name: "unread input does not destroy a response",
            settings: &[],
            does: "Had 8 MiB echoed with `Connection: close`, read only the head, and sent \
                SIGTERM. Sent one more request, which needs no response, and then read the rest.",
            think: "What does the kernel do with output that it still holds, when you close a \
                socket that has unread input? Can you end your half of a connection alone?",
            run: |server| slow_reader(server, get("/").as_ref()),
        },
        Check {
            name: "a second SIGTERM changes nothing",
            settings: &[],
            does: "Sent half a head, then SIGTERM, and once new connections were refused SIGTERM \
                again. Then sent the rest.",
            think: "Is your handler still there after the first signal? What happens if your \
                shutdown starts twice?",
            run: |server| half_sent_request(server, 2),
        },
    ],
};

/// Waits for the listener to close. Only then does it show whether anything else keeps the loop
/// alive, and a shutdown that starts twice trips over it.
fn terminate(server: &Server) -> Verdict {
    server.signal(Signal::TERM);
    server.expect_refusal()?;
    watch(server.deadline(server.patience), || (!server.is_listening()).then_some(()));
    Ok(())
}

fn half_sent_request(server: &Server, signals: usize) -> Verdict {
    let mut client = send_in_pieces(server, &["GET / HTTP/1.1\r\nHo"])?;
    for _ in 0..signals {
        terminate(server)?;
    }
    client.send("st: localhost\r\n\r\n")?;
    expect_last_response(server, client, b"hello\n")
}

/// The request outlasts the patience. So a server that waits for a fixed time after the signal
/// either cuts this request, or is too slow to exit in the other checks.
fn running_request(server: &Server) -> Verdict {
    let time = server.patience + Duration::from_secs(1);
    let mut client = server.connect()?;
    client.send(get(&format!("/slow?ms={}", time.as_millis())))?;
    server.round_trip()?;
    server.signal(Signal::TERM);
    client.hears_within(time);
    expect_last_response(server, client, b"done\n")
}

fn expect_last_response(server: &Server, mut client: Client, body: &[u8]) -> Verdict {
    if !client.expect_ok(body)?.is_last {
        return Err(client.failure("a response with `Connection: close`", "one without it"));
    }
    client.expect_close()?;
    drop(client);
    server.expect_exit(0)
}

fn slow_reader(server: &Server, sent_behind: &[u8]) -> Verdict {
    let (mut client, body) = (server.connect()?, large_body());
    let head = client.send(echo(&body).last())?.expect_head(200)?;
    terminate(server)?;
    client.send(sent_behind)?.expect_body(&head, &body)?;
    client.expect_no_reset()?;
    drop(client);
    server.expect_exit(0)
}
