use process_rig::Signal;

use super::Stage;
use crate::check::{Check, Verdict};
use crate::server::Server;

pub const STAGE: Stage = Stage {
    number: 5,
    title: "The self-pipe",
    page: "5-signals.md",
    checks: &[
        Check {
            name: "SIGTERM ends it with code 0",
            settings: &[],
            does: "Made one request, closed the connection, waited until the server slept, and \
                sent SIGTERM.",
            think: "What does a signal do to a process that has no handler for it? If you have \
                one, how does a sleeping poll hear of it, and what then keeps the loop going?",
            run: |server| stop_with(server, Signal::TERM),
        },
        Check {
            name: "SIGINT does the same",
            settings: &[],
            does: "Made one request, closed the connection, waited until the server slept, and \
                sent SIGINT, as Ctrl-C does.",
            think: "Which signals do you listen for?",
            run: |server| stop_with(server, Signal::INT),
        },
    ],
};

fn stop_with(server: &Server, signal: Signal) -> Verdict {
    server.round_trip()?;
    server.expect_asleep()?;
    server.signal(signal);
    server.expect_exit(0)
}
