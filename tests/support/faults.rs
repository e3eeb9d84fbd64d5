//! Child processes in which something goes wrong: a fatal error, a blocked loop, a stuck thread.

use std::process::Command;

use super::process::{lastcall, program};

/// So that a test ends only by the one timeout that it shortens.
fn patient(mut command: Command) -> Command {
    let timeouts = ["SHUTDOWN_TIMEOUT_MS", "FATAL_TIMEOUT_MS", "HEADERS_TIMEOUT_MS", "DEADLINE_MS"];
    command.envs(timeouts.map(|name| (name, "600000")));
    command
}

/// The program in `apps/faulty_app.rs`.
pub fn app() -> Command {
    patient(program(env!("CARGO_BIN_EXE_faulty-app")))
}

pub fn binary() -> Command {
    let mut command = patient(lastcall());
    command.env("LASTCALL_FAULTS", "1");
    command
}
