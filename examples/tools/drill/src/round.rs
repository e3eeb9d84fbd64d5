//! One shutdown: load a server, send it SIGTERM, and see what becomes of every request.

use std::ops::{AddAssign, Range};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use hyper::http::uri::PathAndQuery;
use process_rig::{Process, Server, Signal};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

use crate::client::{Client, Habit, Outcome};
use crate::tls::Tls;

const CLIENTS_PER_HABIT: usize = 16;
/// From the first outcome to the signal. It varies, so that the signal meets requests at every stage.
const LOAD_MS: Range<u64> = 50..100;

/// How many requests came to each end.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub answered: u64,
    /// Those among `answered` with a status of 400 or more.
    pub error_statuses: u64,
    pub refused: u64,
    pub lost: u64,
}

impl Tally {
    fn count(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Answered | Outcome::ErrorStatus => self.answered += 1,
            Outcome::Refused => self.refused += 1,
            Outcome::Lost => self.lost += 1,
        }
        self.error_statuses += u64::from(outcome == Outcome::ErrorStatus);
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.answered += other.answered;
        self.error_statuses += other.error_statuses;
        self.refused += other.refused;
        self.lost += other.lost;
    }
}

pub enum Ending {
    /// The server ended, `drain` after the signal.
    Exited { status: ExitStatus, drain: Duration },
    /// It outlasted the bound, and was killed.
    Hung,
}

pub struct Round {
    pub tally: Tally,
    pub ending: Ending,
}

/// `bound` applies to each wait: for the first outcome, for the exit and for the last client.
pub async fn run(
    server: Server,
    target: &PathAndQuery,
    tls: &Option<Tls>,
    bound: Duration,
) -> Result<Round> {
    let Server { process, address, .. } = server;
    let under_way = Arc::new(Notify::new());
    let clients: Vec<_> = [Habit::KeepAlive, Habit::OneRequest]
        .repeat(CLIENTS_PER_HABIT)
        .into_iter()
        .map(|habit| Client::new(address, target.clone(), tls.clone(), habit))
        .map(|client| tokio::spawn(keep_asking(client, under_way.clone())))
        .collect();
    timeout(bound, under_way.notified())
        .await
        .with_context(|| format!("no response to GET {target} was complete within {bound:?}"))?;
    sleep(Duration::from_millis(fastrand::u64(LOAD_MS))).await;

    if let Some(exit) = process.wait(Duration::ZERO) {
        bail!("the server ended before the signal ({}):\n{}", exit.status, process.log.tail());
    }
    let signalled = Instant::now();
    process.child.signal_group(Signal::TERM)?;
    // The server is dropped, and its group killed, only after the clients have finished.
    let (ending, _process) =
        spawn_blocking(move || (await_ending(&process, signalled, bound), process)).await?;
    let tally = timeout(bound, total(clients))
        .await
        .context("the command has ended, but something still serves its port")??;
    Ok(Round { tally, ending })
}

/// Sends requests back to back, until one is refused or lost.
async fn keep_asking(mut client: Client, under_way: Arc<Notify>) -> Result<Tally> {
    let mut tally = Tally::default();
    while tally.refused + tally.lost == 0 {
        let outcome = client.request().await;
        under_way.notify_one();
        tally.count(outcome?);
    }
    Ok(tally)
}

fn await_ending(process: &Process, signalled: Instant, bound: Duration) -> Ending {
    let Some(exit) = process.wait(bound) else {
        process.child.kill();
        return Ending::Hung;
    };
    Ending::Exited { status: exit.status, drain: exit.at - signalled }
}

async fn total(clients: Vec<JoinHandle<Result<Tally>>>) -> Result<Tally> {
    let mut total = Tally::default();
    for client in clients {
        total += client.await??;
    }
    Ok(total)
}
