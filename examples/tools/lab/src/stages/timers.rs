use std::time::{Duration, Instant};

use super::Stage;
use super::many::crowd_without_threads;
use crate::check::{Check, GLANCE, Verdict, expect_no_sooner};
use crate::client::{Client, echo_head, get};
use crate::server::{NEVER_MS, Server};

const TIMEOUT_MS: u64 = 400;
const TRICKLE: Duration = Duration::from_millis(50);

pub const STAGE: Stage = Stage {
    number: 4,
    title: "Timers and timeouts",
    page: "4-timers.md",
    checks: &[
        Check {
            name: "/slow answers after its time",
            settings: &[],
            does: "Asked for /slow?ms=300, and sent nothing else.",
            think: "No socket will become ready when the time is up. What else can end a poll?",
            run: |server| slow(server, 300),
        },
        Check {
            name: "a long timer holds nobody up",
            settings: &[],
            does: "Asked for /slow?ms=60000. From other clients, asked for / and for \
                /slow?ms=100. Then watched that the process sleeps.",
            think: "Can the loop run while a request waits? Of several timers, which decides how \
                long a poll may sleep?",
            run: |server| {
                let mut waiting = stuck_request(server)?;
                slow(server, 100)?;
                server.expect_sound_sleep()?;
                if waiting.hears_within(GLANCE) {
                    return Err(waiting.failure("nothing for a minute", "a response, or a close"));
                }
                Ok(())
            },
        },
        Check {
            name: "timers need no threads",
            settings: &[],
            does: "Asked for /slow?ms=60000 from 50 clients, and counted the threads that ran.",
            think: "What do you need to remember about a request while it waits? Can the one poll \
                that you have do the waiting for all of them?",
            run: |server| {
                crowd_without_threads(server, get(&format!("/slow?ms={NEVER_MS}")).as_ref())
                    .map(drop)
            },
        },
        Check {
            name: "a slow head gets 408",
            settings: &[("HEADERS_TIMEOUT_MS", TIMEOUT_MS)],
            does: "Began a head, and added one byte to it every 50 ms.",
            think: "From which moment does this timeout count? Should a new byte move it?",
            run: |server| trickle(server, "GET / HTTP/1.1\r\nCookie: "),
        },
        Check {
            name: "a slow body gets 408",
            settings: &[("REQUEST_TIMEOUT_MS", TIMEOUT_MS)],
            does: "Sent a whole head, and then one byte of its body every 50 ms.",
            think: "The head has ended. What limits the client now?",
            run: |server| trickle(server, &echo_head(10_000)),
        },
        Check {
            name: "an idle connection is closed",
            settings: &[("KEEP_ALIVE_TIMEOUT_MS", TIMEOUT_MS)],
            does: "Made one request, and left the connection open.",
            think: "What limits a connection between two requests? Has it asked anything that \
                needs a response?",
            run: |server| {
                let began = Instant::now();
                let mut client = sent_at_once(server, "/")?;
                client.expect_hello()?;
                client.expect_close()?;
                expect_no_sooner("the close", began, TIMEOUT_MS)
            },
        },
        Check {
            name: "old timers do not fire",
            settings: &[
                ("HEADERS_TIMEOUT_MS", TIMEOUT_MS),
                ("REQUEST_TIMEOUT_MS", TIMEOUT_MS),
                ("KEEP_ALIVE_TIMEOUT_MS", TIMEOUT_MS),
            ],
            does: "Sent a whole request for /slow?ms=800.",
            think: "These timeouts are for slow clients, and this client was quick. What becomes \
                of a timer when the thing that it waited for has happened?",
            run: |server| sent_at_once(server, "/slow?ms=800")?.expect_ok(b"done\n").map(drop),
        },
    ],
};

fn slow(server: &Server, ms: u64) -> Verdict {
    let began = Instant::now();
    server.connect()?.send(get(&format!("/slow?ms={ms}")))?.expect_ok(b"done\n")?;
    expect_no_sooner("the response", began, ms)
}

/// A request that the server has begun, and will not finish during the check.
pub fn stuck_request(server: &Server) -> Verdict<Client> {
    let mut client = server.connect()?;
    client.send(get(&format!("/slow?ms={NEVER_MS}")))?;
    server.round_trip()?;
    Ok(client)
}

/// The server gets the connection and the request together. Otherwise a busy machine could hold the
/// grader up between the two, for longer than a short timeout.
fn sent_at_once(server: &Server, target: &str) -> Verdict<Client> {
    server.while_frozen(|| {
        let mut client = server.connect()?;
        client.send(get(target))?;
        Ok(client)
    })
}

fn trickle(server: &Server, start: &str) -> Verdict {
    let began = Instant::now();
    let mut client = server.connect()?;
    client.send(start)?;
    let deadline = server.deadline(server.patience + Duration::from_millis(TIMEOUT_MS));
    while !client.hears_within(TRICKLE) {
        if deadline.left().is_none() {
            let came = format!("nothing in {:.1?}", began.elapsed());
            return Err(client.failure("a response with status 408", came));
        }
        client.send("x")?;
    }
    client.expect_status(408)?;
    expect_no_sooner("the 408", began, TIMEOUT_MS)?;
    client.expect_close()
}
