//! Child processes in which something goes wrong: a fatal error, a blocked loop, a stuck thread.

mod fatal;
mod pool;
#[path = "../support/mod.rs"]
mod support;
mod watchdog;

use std::net::SocketAddr;
use std::process::Command;

use support::client::{Client, get};
use support::process::{example, lastcall};

/// So that a test ends only by the one timeout that it shortens.
fn patient(mut command: Command) -> Command {
    let timeouts = ["SHUTDOWN_TIMEOUT_MS", "FATAL_TIMEOUT_MS", "HEADERS_TIMEOUT_MS", "DEADLINE_MS"];
    command.envs(timeouts.map(|name| (name, "600000")));
    command
}

/// The program in `app.rs`.
fn app() -> Command {
    patient(example("faulty-app"))
}

fn binary() -> Command {
    let mut command = patient(lastcall());
    command.env("FAULTS", "1");
    command
}

fn sent(address: SocketAddr, target: &str) -> Client {
    let mut client = Client::connect(address);
    client.send(get(target));
    client
}
