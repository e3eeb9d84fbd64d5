use super::Stage;
use super::idle::{Until, relay};
use crate::check::Check;

const GRACE_MS: u64 = 2_000;

pub const STAGE: Stage = Stage {
    number: 9,
    title: "Refuse before you close",
    page: "9-refuse.md",
    checks: &[Check {
        name: "every client is answered or refused",
        settings: &[("IDLE_GRACE_MS", GRACE_MS)],
        does: "Sent SIGTERM, and kept new clients coming until one was refused. At every moment \
            one of them was half-way through its handshake.",
        think: "However long you wait before you close the listener, someone has only just \
            connected. What would have to stop first, for the waiting to be of any use?",
        run: |server| {
            relay(server, Until::Refused, GRACE_MS)?;
            server.expect_exit(0)
        },
    }],
};
