use std::time::{Duration, Instant};

use process_rig::Signal;

use super::Stage;
use super::pieces::send_in_pieces;
use super::timers::stuck_request;
use crate::check::{Check, Failure, Verdict, expect_no_sooner, watch};
use crate::server::{NEVER_MS, Server};

const DEADLINE_MS: u64 = 600;

pub const STAGE: Stage = Stage {
    number: 8,
    title: "The deadline and the exit code",
    page: "8-deadline.md",
    checks: &[
        Check {
            name: "the deadline ends it with code 1",
            settings: &[("SHUTDOWN_TIMEOUT_MS", DEADLINE_MS)],
            does: "Asked for /slow?ms=60000, left another request half-sent, and sent SIGTERM.",
            think: "What ends a shutdown whose clients never finish, and where does its time come \
                from? What still keeps the loop alive after that? How does whoever sent the signal \
                learn that requests were cut?",
            run: |server| {
                let _stuck = (stuck_request(server)?, send_in_pieces(server, &["GET / HT"])?);
                let began = Instant::now();
                server.signal(Signal::TERM);
                server.expect_exit_after(Duration::from_millis(DEADLINE_MS), 1)?;
                expect_no_sooner("the exit", began, DEADLINE_MS)
            },
        },
        Check {
            name: "more signals do not move the deadline",
            settings: &[("SHUTDOWN_TIMEOUT_MS", DEADLINE_MS)],
            does: "Asked for /slow?ms=60000, and sent SIGTERM again and again.",
            think: "From which signal does the deadline count?",
            run: repeated_signals,
        },
        Check {
            name: "the deadline does not hold a finished server",
            settings: &[("SHUTDOWN_TIMEOUT_MS", NEVER_MS)],
            does: "Made one request, closed the connection, and sent SIGTERM.",
            think: "All the work is done, and one timer is left. Is it a reason to stay alive?",
            run: |server| {
                server.round_trip()?;
                server.signal(Signal::TERM);
                server.expect_exit(0)
            },
        },
    ],
};

/// The signals stop when the request is cut. A runtime may put the default handlers back as it
/// exits, and one more signal would then kill it, so the exit code is left to the check before.
fn repeated_signals(server: &Server) -> Verdict {
    let mut stuck = stuck_request(server)?;
    let (began, bound) = (Instant::now(), server.patience + Duration::from_millis(DEADLINE_MS));
    let cut = watch(server.deadline(bound), || {
        server.signal(Signal::TERM);
        stuck.hears_within(Duration::from_millis(100)).then_some(())
    });
    let expected = format!("the request is cut {DEADLINE_MS} ms after the first signal");
    cut.ok_or_else(|| Failure::new(expected, format!("it was still waiting {bound:?} later")))?;
    expect_no_sooner("the cut", began, DEADLINE_MS)
}
