use super::Stage;
use crate::check::{Check, Verdict};
use crate::client::{Client, echo, echo_head, get, large_body};
use crate::server::Server;

pub const STAGE: Stage = Stage {
    number: 3,
    title: "Partial reads and keep-alive",
    page: "3-pieces.md",
    checks: &[
        Check {
            name: "a head may come in pieces",
            settings: &[],
            does: "Sent a request in four pieces, and had another client served after each.",
            think: "TCP delivers bytes, not requests. Where do you keep what has come so far, and \
                how do you know that the head is whole?",
            run: |server| {
                let pieces = ["GE", "T / HTTP/1.1\r\nHo", "st: localhost\r\n\r", "\n"];
                send_in_pieces(server, &pieces)?.expect_hello().map(drop)
            },
        },
        Check {
            name: "a body may come in pieces",
            settings: &[],
            does: "Sent a head, and then its body in two pieces. Had another client served after \
                each.",
            think: "What tells you how long the body is? Does the letter case of its name matter?",
            run: |server| {
                let head = "POST /echo HTTP/1.1\r\nHost: localhost\r\ncontent-length: 10\r\n\r\n";
                send_in_pieces(server, &[head, "one\r\n", "\r\ntwo"])?
                    .expect_ok(b"one\r\n\r\ntwo")?;
                Ok(())
            },
        },
        Check {
            name: "a connection is kept alive",
            settings: &[],
            does: "Sent three requests on one connection, each after the response before it. \
                Before the last, watched that the process sleeps.",
            think: "When does HTTP/1.1 close a connection? What must be forgotten between two \
                requests?",
            run: |server| {
                let mut client = server.connect()?;
                client.send(get("/"))?.expect_hello()?;
                client.send(echo(b"again"))?.expect_ok(b"again")?;
                server.expect_rest()?;
                client.send(get("/").last())?.expect_hello()?;
                client.expect_close()
            },
        },
        Check {
            name: "requests may come together",
            settings: &[],
            does: "Sent three requests in one write.",
            think: "What happens to the bytes behind the first request? Will any event come to \
                remind you of them?",
            run: |server| {
                let mut client = server.connect()?;
                client.send(
                    [echo(b"one").as_ref(), get("/").as_ref(), echo(b"two").as_ref()].concat(),
                )?;
                client.expect_ok(b"one")?;
                client.expect_hello()?;
                client.expect_ok(b"two").map(drop)
            },
        },
        Check {
            name: "a large response goes out in pieces",
            settings: &[],
            does: "Had 8 MiB echoed. Read only the head, had another client served, and then read \
                the rest.",
            think: "How much does one read give, and how much does one write take? When the kernel \
                has no room for the rest, what tells you that it has some again?",
            run: |server| {
                let (mut client, body) = (server.connect()?, large_body());
                let head = client.send(echo(&body))?.expect_head(200)?;
                server.round_trip()?;
                client.expect_body(&head, &body)
            },
        },
        Check {
            name: "a client may vanish",
            settings: &[],
            does: "Hung up half-way through a request, and then half-way through a response of \
                8 MiB. After each, had another client served.",
            think: "Which of your reads and writes can fail? Whose problem is it when one does?",
            run: |server| {
                drop(send_in_pieces(server, &["GET / HT"])?);
                server.round_trip()?;
                server.connect()?.send(echo(&large_body()))?.expect_head(200)?;
                server.round_trip()?;
                server.round_trip()
            },
        },
        Check {
            name: "bad requests are turned down",
            settings: &[],
            does: "Sent, each on its own connection: nonsense, a head with no end, and a head that \
                announces a body of 1 GB. The last gives a length that is no number.",
            think: "How much memory can one client make you use? After a request that you cannot \
                read, where would the next one begin?",
            run: bad_requests,
        },
    ],
};

/// The round trips make sure that the server sees each piece by itself.
pub fn send_in_pieces(server: &Server, pieces: &[&str]) -> Verdict<Client> {
    let mut client = server.connect()?;
    for piece in pieces {
        client.send(piece)?;
        server.round_trip()?;
    }
    Ok(client)
}

fn bad_requests(server: &Server) -> Verdict {
    let endless = format!("GET / HTTP/1.1\r\nCookie: {}", "x".repeat(20_000));
    let requests = [
        ("nonsense\r\n\r\n".into(), 400),
        (endless, 431),
        (echo_head(1_000_000_000), 413),
        ("POST /echo HTTP/1.1\r\nHost: lab\r\nContent-Length: ten\r\n\r\n".into(), 400),
    ];
    for (request, status) in requests {
        let mut client = server.connect()?;
        client.send(request)?.expect_status(status)?;
        client.expect_close()?;
    }
    server.round_trip()
}
