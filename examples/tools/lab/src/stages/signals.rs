use std::time::Duration;

use process_rig::Signal;

use super::Stage;
use crate::check::{Check, Failure, Verdict, watch};
use crate::server::Server;
use crate::threads::Nap;

/// Far more than the grace, which is all that a server with no clients may wait for.
const OVERSLEPT: Duration = Duration::from_secs(1);

pub const STAGE: Stage = Stage {
    number: 5,
    title: "The self-pipe",
    page: "5-signals.md",
    checks: &[
        Check {
            name: "SIGTERM ends it with code 0",
            settings: &[],
            does: "Made a few requests, closed their connections, watched that the server sleeps, \
                and sent SIGTERM.",
            think: "What does a signal do to a process that has no handler for it? If you have \
                one, how does a sleeping poll hear of it, and what then keeps the loop going? A \
                poll with a timeout hears of it late, and wakes for nothing.",
            run: |server| {
                // A loop that ticks would find a flag without being woken.
                server.expect_sound_sleep()?;
                stop_with(server, Signal::TERM)
            },
        },
        Check {
            name: "SIGINT does the same",
            settings: &[],
            does: "Made one request, closed the connection, waited until the server slept, and \
                sent SIGINT, as Ctrl-C does.",
            think: "Which signals do you listen for?",
            run: |server| server.round_trip().and_then(|()| stop_with(server, Signal::INT)),
        },
    ],
};

fn stop_with(server: &Server, signal: Signal) -> Verdict {
    // A slow tick starts again at this client, so the signal comes long before the next.
    drop(server.connect()?);
    server.expect_rest()?;
    server.signal(signal);
    let mut nap = Nap::new();
    watch(server.deadline(server.patience), || {
        if server.has_ended() {
            return Some(server.expect_exit(0));
        }
        let came = format!("it slept on for {OVERSLEPT:?}, with no client left");
        (nap.length(|| server.threads()) >= OVERSLEPT)
            .then(|| Err(Failure::new("the server ends with exit code 0", came)))
    })
    .unwrap_or_else(|| Err(Failure::new("the server ends with exit code 0", "it ran on")))
}
