use std::thread;
use std::time::{Duration, Instant};

use process_rig::Signal;

use super::Stage;
use super::many::{expect_all_answered, queue_up, try_to_queue_up};
use crate::check::{Check, Failure, GLANCE, ROUNDING, Verdict, watch};
use crate::client::{Client, echo, get, large_body};
use crate::server::Server;

/// For checks that are over long before the grace is, so that a busy machine cannot use it up.
const LONG_GRACE_MS: u64 = 30_000;
const GRACE_MS: u64 = 500;
/// Safely less than the time for which Linux holds back the last packet of a handshake.
const HANDSHAKE_TIME: Duration = Duration::from_millis(180);

pub const STAGE: Stage = Stage {
    number: 7,
    title: "Idle sockets and the accept queue",
    page: "7-idle.md",
    checks: &[
        Check {
            name: "a handshake under way is not reset",
            settings: &[("IDLE_GRACE_MS", LONG_GRACE_MS)],
            does: "Sent SIGTERM while a client was connected from its own point of view, with the \
                last packet of its handshake still on the way. Then that client sent a request.",
            think: "Who holds a connection that you have not accepted yet? What becomes of it \
                when the listener closes?",
            run: |server| relay(server, Until::Draining, LONG_GRACE_MS),
        },
        Check {
            name: "an idle connection may still ask",
            settings: &[("IDLE_GRACE_MS", LONG_GRACE_MS)],
            does: "Made a request, kept the connection, and sent SIGTERM. Once the server showed \
                that it had seen the signal, sent another request.",
            think: "A request takes time to arrive. Can you tell an idle client from one whose \
                request is on the wire?",
            run: |server| {
                let mut client = idle_client(server)?;
                server.signal(Signal::TERM);
                await_drain(server)?;
                client.send(get("/"))?.expect_hello().map(drop)
            },
        },
        Check {
            name: "idle connections do not hold the exit",
            settings: &[],
            does: "Held three connections: one that had never sent anything, one that had had its \
                response, and one that read the rest of 8 MiB after the signal. Sent SIGTERM.",
            think: "These clients know nothing of the signal, and no response is coming that could \
                tell them. What ends a connection that is idle now, or becomes idle later?",
            run: idle_connections_are_closed,
        },
        Check {
            name: "clients queued at the signal are answered",
            settings: &[("IDLE_GRACE_MS", GRACE_MS)],
            does: "Paused the server with SIGSTOP, sent a request from each of 50 new clients, \
                sent SIGTERM, and resumed it.",
            think: "The kernel completes connections without asking you. Where are they until you \
                accept them?",
            run: |server| {
                server.round_trip()?;
                let queue_and_signal = || queue_up(server).inspect(|_| server.signal(Signal::TERM));
                expect_all_answered(server.while_frozen(queue_and_signal)?)?;
                server.expect_exit(0)
            },
        },
        Check {
            name: "clients queued at the close are answered",
            settings: &[("IDLE_GRACE_MS", GRACE_MS)],
            does: "Sent SIGTERM, paused the server with SIGSTOP, and sent a request from each of 50 \
                new clients. Resumed it when the grace was over.",
            think: "Your timer is due, and the queue is not empty. Which do you deal with first? \
                Have you read from those clients before you call them idle?",
            run: queued_at_the_close,
        },
    ],
};

fn idle_client(server: &Server) -> Verdict<Client> {
    let mut client = server.connect()?;
    client.send(get("/"))?.expect_hello()?;
    Ok(client)
}

/// Waits until the server shows that it has seen the signal: it no longer offers keep-alive.
fn await_drain(server: &Server) -> Verdict {
    let offers_keep_alive = || {
        let Some(mut client) = Client::try_to_connect(server)? else { return Ok(false) };
        client.send(get("/"))?.expect_hello().map(|head| !head.is_last)
    };
    watch(server.deadline(server.patience), || {
        (!offers_keep_alive().unwrap_or(false)).then_some(())
    })
    .ok_or_else(still_keeping_alive)
}

fn still_keeping_alive() -> Box<Failure> {
    Failure::new("responses say `Connection: close` after the signal", "they did not")
}

fn idle_connections_are_closed(server: &Server) -> Verdict {
    let (silent, answered) = (server.connect()?, idle_client(server)?);
    let (mut reader, body) = (server.connect()?, large_body());
    let head = reader.send(echo(&body))?.expect_head(200)?;
    server.signal(Signal::TERM);
    server.expect_refusal()?;
    reader.expect_body(&head, &body)?;
    [silent, answered, reader].into_iter().try_for_each(|mut client| client.expect_close())?;
    server.expect_exit(0)
}

/// The server wakes to find its timer due and its queue full, as a busy one may at any shutdown.
fn queued_at_the_close(server: &Server) -> Verdict {
    server.round_trip()?;
    let (began, grace) = (Instant::now(), Duration::from_millis(GRACE_MS));
    server.signal(Signal::TERM);
    server.expect_rest()?;
    let crowd = server.while_frozen(|| {
        let took = began.elapsed();
        if took + ROUNDING >= grace && !server.is_listening() {
            return Err(Failure::too_late("the pause", took));
        }
        thread::sleep(grace + GLANCE);
        try_to_queue_up(server)
    })?;
    expect_all_answered(crowd)?;
    server.expect_exit(0)
}

#[derive(PartialEq)]
pub enum Until {
    /// A response says `Connection: close`, or a connection is refused.
    Draining,
    Refused,
}

/// Sends SIGTERM into a relay of distant clients. Each begins its handshake before the one ahead of
/// it finishes, so whenever the server closes its listener, a handshake is under way. That turns a
/// race of microseconds into a certain loss.
pub fn relay(server: &Server, until: Until, grace_ms: u64) -> Verdict {
    let grace = Duration::from_millis(grace_ms);
    server.round_trip()?;
    let mut waiting = Client::connect_from_afar(server)?;
    server.signal(Signal::TERM);
    let (deadline, mut is_over) = (server.deadline(server.patience), false);
    while let Some(mut client) = waiting {
        if deadline.left().is_none() && !is_over {
            return Err(match until {
                Until::Draining => still_keeping_alive(),
                Until::Refused => server.still_accepting(),
            });
        }
        thread::sleep(GLANCE); // The time that this client's packets spend on the wire.
        let age = client.began.elapsed();
        waiting = if is_over { None } else { Client::connect_from_afar(server)? };
        let silence = client.send(get("/"))?.began.elapsed();
        let head = client.expect_hello();
        // The server may rightly close a client that was silent for the whole grace.
        if head.is_err() && silence + ROUNDING >= grace {
            return Err(Failure::too_late("the grader's request", silence));
        }
        is_over = head?.is_last && until == Until::Draining;
        // The last client's handshake ended by itself, so a careless close would have hit nobody.
        if waiting.is_none() && age >= HANDSHAKE_TIME {
            return Err(Failure::too_late("the next client", age));
        }
    }
    Ok(())
}
