//! A burst of more work than the loop can do, and then more slow queries than a pool has threads.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lessons::stage::{Connection, Outcome, PATIENCE, Process, Signal, Stage, Way, get};

use super::Lesson;

pub const LESSON: Lesson =
    Lesson { number: 10, title: "Overload", page: "10-overload.md", scenario };

const BURST: usize = 100;
/// What the whole burst costs the loop, so the least that serving all of it can take.
const BURST_COST: Duration = Duration::from_secs(2);
const REPORTS: usize = 8;
/// A lone request is shed too if the machine stalls the server just then.
const RETRIES: usize = 10;

fn scenario(stage: &mut Stage) {
    stage.wrong("a burst, and every request is served", |way| {
        let server = way.start(&["serve-all"])?;
        let (tally, took) = burst(way, server.address()?)?;
        stop(&server)?;
        way.check("Requests served:", tally.served, BURST);
        way.check_that(took >= BURST_COST, "The last waited 2 s or more", "None waited 2 s");
        Ok(())
    });
    stage.right("the same burst, and the excess is shed", |way| {
        let server = way.start(&["shed"])?;
        let address = server.address()?;
        let (tally, took) = burst(way, address)?;
        way.say("a refused client tries again");
        let recovers = (0..RETRIES).any(|_| get(address, "/work").outcome == SERVED);
        stop(&server)?;
        way.check_that(tally.refused > 0, "The excess got 503 with Retry-After", "None was shed");
        way.check_that(took < BURST_COST, "Nobody waited 2 s", "The last waited 2 s or more");
        way.check_that(recovers, "After the burst, a retry was served", "No retry was served");
        Ok(())
    });
    stage.wrong("slow reports take every thread of the pool", |way| {
        let (tally, login) = log_in_among_reports(way, "serve-all")?;
        way.check("Reports served:", tally.served, 4);
        way.check("The login", login, Outcome::Answered(503));
        Ok(())
    });
    stage.right("a bulkhead keeps the reports to their share", |way| {
        let (tally, login) = log_in_among_reports(way, "bulkhead")?;
        way.check("Reports served:", tally.served, 2);
        way.check("The login", login, SERVED);
        Ok(())
    });
}

const SERVED: Outcome = Outcome::Answered(200);

#[derive(Default)]
struct Tally {
    served: usize,
    refused: usize,
}

/// Also returns the time from the first request to the last answer.
fn burst(way: &Way, address: SocketAddr) -> Result<(Tally, Duration)> {
    let began = Instant::now();
    let clients = send_at_once(way, address, BURST, "/work")?;
    let tally = receive_all(way, clients)?;
    let took = began.elapsed();
    way.say(format_args!("the last answer came after {} ms", took.as_millis()));
    Ok((tally, took))
}

fn log_in_among_reports(way: &Way, argument: &str) -> Result<(Tally, Outcome)> {
    let server = way.start(&[argument])?;
    let address = server.address()?;
    let reports = send_at_once(way, address, REPORTS, "/report")?;
    // This round trip also puts the login behind the reports.
    way.say(format_args!("a probe of /livez {}", get(address, "/livez").outcome));
    way.say("another client sends GET /login");
    let login = get(address, "/login");
    way.say(format_args!("it reads {:?}", login.text()));
    let tally = receive_all(way, reports)?;
    stop(&server)?;
    Ok((tally, login.outcome))
}

fn send_at_once(
    way: &Way,
    address: SocketAddr,
    count: usize,
    target: &str,
) -> Result<Vec<Connection>> {
    way.say(format_args!("{count} clients send GET {target} at once"));
    let mut clients: Vec<_> =
        (0..count).map(|_| Connection::open(address)).collect::<Result<_, _>>()?;
    clients.iter_mut().try_for_each(|client| client.send(target))?;
    Ok(clients)
}

fn receive_all(way: &Way, clients: Vec<Connection>) -> Result<Tally> {
    let mut tally = Tally::default();
    for mut client in clients {
        let reply = client.receive();
        if reply.outcome == SERVED {
            tally.served += 1;
        } else {
            ensure!(reply.outcome == Outcome::Answered(503), "a client {}", reply.outcome);
            ensure!(reply.header("retry-after").is_some(), "a 503 had no Retry-After");
            tally.refused += 1;
        }
    }
    way.say(format_args!("{} were served, and {} got 503", tally.served, tally.refused));
    Ok(tally)
}

fn stop(server: &Process) -> Result<()> {
    server.signal(Signal::TERM)?;
    server.wait_or_kill(PATIENCE).map(drop)
}
