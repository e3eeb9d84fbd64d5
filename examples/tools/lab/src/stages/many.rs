use super::Stage;
use crate::check::{Check, Failure, Verdict};
use crate::client::{Client, get};
use crate::server::Server;

/// Fewer than the 128 that fit in a usual accept queue.
const CROWD: usize = 50;

pub const STAGE: Stage = Stage {
    number: 2,
    title: "Many clients on one thread",
    page: "2-many.md",
    checks: &[
        Check {
            name: "a silent client holds nobody up",
            settings: &[],
            does: "Connected a client that said nothing. Sent a request from a second client, and \
                after its response one from the first.",
            think: "What does your program do while the first client is silent? What could it \
                wait for instead? And can one event stand for two new clients?",
            run: |server| {
                let mut silent = server.connect()?;
                server.round_trip()?;
                silent.send(get("/").last())?.expect_hello().map(drop)
            },
        },
        Check {
            name: "a crowd needs no more threads",
            settings: &[],
            does: "Connected 50 silent clients and counted the server's threads. Then sent a \
                request from each, the newest first.",
            think: "What do you need to remember about a client while it has nothing to say? Does \
                that take a thread?",
            run: crowd_on_one_thread,
        },
        Check {
            name: "a burst is served whole",
            settings: &[],
            does: "Paused the server with SIGSTOP, sent a request from each of 50 new clients, and \
                resumed it with SIGCONT.",
            think: "How many events do you get when 50 clients arrive between two polls? And what \
                does a poll return when a signal interrupts it?",
            run: |server| {
                server.round_trip()?;
                expect_all_answered(server.while_frozen(|| queue_up(server))?)
            },
        },
        Check {
            name: "sleeps when there is nothing to do",
            settings: &[],
            does: "Connected one client that stayed silent and one that left, and watched the \
                process.",
            think: "Which call should put your program to sleep, and why does it return at once? \
                Are you still asking about a client that has gone?",
            run: |server| {
                let _silent = server.connect()?;
                drop(server.connect()?);
                server.round_trip()?;
                server.expect_asleep()?;
                server.round_trip()
            },
        },
    ],
};

/// A runtime may have helper threads, so this looks only at how their number grows.
fn crowd_on_one_thread(server: &Server) -> Verdict {
    server.round_trip()?;
    let before = server.thread_count();
    let crowd = (0..CROWD).map(|_| server.connect()).collect::<Verdict<Vec<_>>>()?;
    server.round_trip()?;
    let after = server.thread_count();
    if after >= before + CROWD / 2 {
        let expected = format!("about {before} threads, as before the clients came");
        return Err(Failure::new(expected, format!("{after} threads")));
    }
    let ask = |mut client: Client| client.send(get("/").last())?.expect_hello().map(drop);
    crowd.into_iter().rev().try_for_each(ask)
}

/// A crowd of new clients that have each sent a request.
pub fn queue_up(server: &Server) -> Verdict<Vec<Client>> {
    (0..CROWD).map(|_| with_request(server.connect()?)).collect()
}

/// The same, up to the first that is refused.
pub fn try_to_queue_up(server: &Server) -> Verdict<Vec<Client>> {
    let connected = (0..CROWD).map_while(|_| Client::connect(server).transpose());
    connected.map(|client| with_request(client?)).collect()
}

fn with_request(mut client: Client) -> Verdict<Client> {
    client.send(get("/").last())?;
    Ok(client)
}

pub fn expect_all_answered(crowd: Vec<Client>) -> Verdict {
    let count = crowd.len();
    for (number, mut client) in (1..).zip(crowd) {
        client.expect_hello().map_err(|mut failure| {
            failure.expected += &format!(", for client {number} of {count}");
            failure
        })?;
    }
    Ok(())
}
