use super::Stage;
use crate::check::Check;
use crate::client::get;

pub const STAGE: Stage = Stage {
    number: 1,
    title: "Accept and answer",
    page: "1-answer.md",
    checks: &[
        Check {
            name: "answers GET /",
            settings: &[],
            does: "Connected, and sent one request.",
            think: "Which steps lead from a new client to its response, and which status and body \
                does the page ask for?",
            run: |server| server.round_trip(),
        },
        Check {
            name: "answers 404 to other paths",
            settings: &[],
            does: "Asked for a path that the server does not have.",
            think: "Which part of the request's first line is the path? What do you do when \
                it is not `/`?",
            run: |server| server.connect()?.send(get("/missing").last())?.expect_status(404),
        },
        Check {
            name: "closes when asked to",
            settings: &[],
            does: "Sent a request with `Connection: close`, read the response, and waited.",
            think: "What still holds the socket once the response is written?",
            run: |server| {
                let mut client = server.connect()?;
                client.send(get("/").last())?.expect_hello()?;
                client.expect_close()
            },
        },
        Check {
            name: "serves one client after another",
            settings: &[],
            does: "Connected and left without a word. Then made five requests, one after another.",
            think: "What does your program do when it is done with a client? What does a read \
                return when the client has gone?",
            run: |server| {
                drop(server.connect()?);
                (0..5).try_for_each(|_| server.round_trip())
            },
        },
    ],
};
