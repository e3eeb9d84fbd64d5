//! SIGTERM behind a balancer that learns of it late, and with clients in the accept queue.

use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use lessons::stage::{Connection, Ending, Outcome, PATIENCE, Signal, Stage, Way, get};

use super::Lesson;

pub const LESSON: Lesson = Lesson {
    number: 5,
    title: "Readiness, the drain delay and the accept queue",
    page: "05-readiness.md",
    scenario,
};

const REQUEST_INTERVAL: Duration = Duration::from_millis(100);
const REQUESTS_PER_PROBE: usize = 2;
const FAILED_PROBES_TO_STOP: usize = 2;
/// Ends the balancer if an edited program stays ready.
const MAX_PROBES: usize = 30;
const QUEUED_CLIENTS: usize = 3;

const OK: Outcome = Outcome::Answered(200);
const SOME_FAILED: &str = "The balancer sent requests to a closed port";
const NONE_FAILED: &str = "Every request that the balancer sent was answered";

fn scenario(stage: &mut Stage) {
    stage.wrong("close at once, behind a balancer", |way| {
        let failed = behind_balancer(way, "no-delay")?;
        way.check_that(failed > 0, SOME_FAILED, NONE_FAILED);
        Ok(())
    });
    stage.right("turn not ready, wait, then close", |way| {
        let failed = behind_balancer(way, "delay")?;
        way.check_that(failed == 0, NONE_FAILED, SOME_FAILED);
        Ok(())
    });
    stage.wrong("close the listener with clients in its queue", |way| {
        with_queued_clients(way, "destroy", Outcome::Dropped)
    });
    stage.right("empty the queue before closing", |way| with_queued_clients(way, "delay", OK));
}

/// Returns how many of the balancer's requests failed.
fn behind_balancer(way: &Way, argument: &str) -> Result<usize> {
    let server = way.start(&[argument])?;
    let address = server.address()?;
    ensure!(ask(way, address, "probe", "/readyz"), "the server was not ready before the signal");
    server.signal(Signal::TERM)?;
    server.wait_for("shutting down")?;
    let failed = balance(way, address);
    way.check("The process", server.wait_or_kill(PATIENCE)?, Ending::Exited(0));
    Ok(failed)
}

/// Routes requests here until enough probes have failed, and returns how many requests failed.
fn balance(way: &Way, address: SocketAddr) -> usize {
    let (mut failed_requests, mut failed_probes) = (0, 0);
    for _ in 0..MAX_PROBES {
        for _ in 0..REQUESTS_PER_PROBE {
            thread::sleep(REQUEST_INTERVAL);
            failed_requests += usize::from(!ask(way, address, "request", "/"));
        }
        failed_probes += usize::from(!ask(way, address, "probe", "/readyz"));
        if failed_probes == FAILED_PROBES_TO_STOP {
            way.say(format_args!("{failed_probes} probes have failed: the balancer stops routing"));
            break;
        }
    }
    failed_requests
}

fn ask(way: &Way, address: SocketAddr, what: &str, target: &str) -> bool {
    let outcome = get(address, target).outcome;
    way.say(format_args!("the balancer's {what} {outcome}"));
    outcome == OK
}

fn with_queued_clients(way: &Way, argument: &str, on_the_page: Outcome) -> Result<()> {
    // The limit holds clients in the queue, where otherwise they spend only a moment.
    let server = way.start_with(&[argument], &[("MAX_CONNECTIONS", "1")])?;
    let address = server.address()?;
    let mut first = Connection::open(address)?;
    ensure!(first.get("/").outcome == OK, "the first client was not answered");
    way.say("one client takes the only place");
    let mut queued = Vec::new();
    for _ in 0..QUEUED_CLIENTS {
        let mut client = Connection::open(address)?;
        client.send("/")?;
        queued.push(client);
    }
    way.say(format_args!("{QUEUED_CLIENTS} more connect, send a request, and wait in the queue"));

    server.signal(Signal::TERM)?;
    let mut outcomes = Vec::new();
    for (number, mut client) in (1..).zip(queued) {
        let reply = client.receive();
        if let Some(error) = reply.error {
            way.say(format_args!("queued client {number}: {error}"));
        }
        outcomes.push((number, reply.outcome));
    }
    let ending = server.wait_or_kill(PATIENCE)?;
    for (number, outcome) in outcomes {
        way.check(&format!("Queued client {number}"), outcome, on_the_page);
    }
    way.check("The process", ending, Ending::Exited(0));
    Ok(())
}
