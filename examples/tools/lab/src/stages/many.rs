use super::Stage;
use crate::check::{Check, Verdict};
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
            does: "Connected 50 silent clients, and 50 that sent a head without its empty line, and \
                counted the threads that ran. Then sent a request from each silent one, the newest \
                first.",
            think: "What do you need to remember about a client while it has no more to say? Does \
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
            think: "Which call should put your program to sleep, and why does it return? \
                Does it need a timeout? Are you still asking about a client that has gone?",
            run: |server| {
                let _silent = server.connect()?;
                drop(server.connect()?);
                server.expect_sound_sleep()?;
                server.round_trip()
            },
        },
    ],
};

/// Connects a crowd that each send `bytes`, and fails if that sets a crowd of threads to work. A
/// runtime may have a few helper threads.
pub fn crowd_without_threads(server: &Server, bytes: &[u8]) -> Verdict<Vec<Client>> {
    server.round_trip()?;
    let (before, mut crowd) = (server.all_threads(), Vec::new());
    for _ in 0..CROWD {
        let mut client = server.connect()?;
        client.send(bytes)?;
        crowd.push(client);
        // One at a time, so that even a short accept queue has room.
        server.round_trip()?;
    }
    match server.all_threads().active_since(&before).len() {
        count if count < CROWD / 2 => Ok(crowd),
        count => Err(crowd[0].failure("one thread at work", format!("{count} threads"))),
    }
}

fn crowd_on_one_thread(server: &Server) -> Verdict {
    let crowd = crowd_without_threads(server, b"")?;
    // Until stage 3 a server may take this for a whole request, so any reply will do.
    let _begun = crowd_without_threads(server, b"GET / HTTP/1.1\r\nHost: localhost\r\n")?;
    let ask = |mut client: Client| client.send(get("/").last())?.expect_hello().map(drop);
    crowd.into_iter().rev().try_for_each(ask)
}

/// A crowd of new clients that have each sent a request.
pub fn queue_up(server: &Server) -> Verdict<Vec<Client>> {
    (0..CROWD).map(|_| with_request(server.connect()?)).collect()
}

/// The same, up to the first that is refused.
pub fn try_to_queue_up(server: &Server) -> Verdict<Vec<Client>> {
    let connected = (0..CROWD).map_while(|_| Client::try_to_connect(server).transpose());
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
