//! One shutdown: load a server, send it SIGTERM, and see what becomes of every request.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use process_rig::Server;
use tokio::sync::Notify;
use tokio::task::{JoinSet, LocalSet, spawn_blocking, spawn_local};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::balancer::{self, Balancer};
use crate::cause::Cause;
use crate::client::{Client, Habit};
use crate::connection::{Outcome, Request};
use crate::stop::{Ending, Recipient, Stop};
use crate::tally::Tally;
use crate::tls::Tls;

const CLIENTS_PER_HABIT: usize = 16;
/// From the first outcome to the signal. It varies, so that the signal meets requests at every stage.
const LOAD_MS: Range<u64> = 50..100;
/// How long the load outlasts a deploy's command, which may return before the old copy has gone.
const LOAD_AFTER_DEPLOY: Duration = Duration::from_secs(1);

/// What is done to each server.
pub struct Plan {
    pub request: Request,
    pub tls: Option<Tls>,
    pub recipient: Recipient,
    pub balancer: Option<Balancer>,
    /// A shell command that replaces the server's code while it goes on serving.
    pub deploy: Option<String>,
    pub shutdowns: u32,
    /// It bounds each wait: for readiness, the first outcome, the exit and the last client.
    pub patience: Duration,
}

/// How requests reach the server.
#[derive(Clone, Copy, Default, PartialEq)]
enum Route {
    #[default]
    Direct,
    /// The server is believed to be ready, by a balancer or throughout a deploy.
    InRotation,
    OutOfRotation,
}

/// What a round's clients share.
#[derive(Default)]
struct Round {
    tally: RefCell<Tally>,
    route: Cell<Route>,
    under_way: Notify,
    stop: Arc<Stop>,
}

/// Adds the round's requests to `tally`.
pub async fn run(server: Server, plan: &Plan, tally: &mut Tally) -> Result<Ending> {
    let round = Rc::new(Round { tally: std::mem::take(tally).into(), ..Round::default() });
    let ending = LocalSet::new().run_until(load_and_stop(server, plan, &round)).await;
    *tally = round.tally.take();
    ending
}

async fn load_and_stop(server: Server, plan: &Plan, round: &Rc<Round>) -> Result<Ending> {
    let Server { process, address, .. } = server;
    let client =
        |request: &Request, habit| Client::new(address, request.clone(), plan.tls.clone(), habit);
    let (bound, recipient) = (plan.patience, plan.recipient);
    if let Some(balancer) = &plan.balancer {
        balancer.await_ready(&mut client(&balancer.check, Habit::OneRequest)?, bound).await?;
        round.route.set(Route::InRotation);
    }
    let mut clients = JoinSet::new();
    for habit in [Habit::KeepAlive, Habit::OneRequest].repeat(CLIENTS_PER_HABIT) {
        clients.spawn_local(keep_asking(client(&plan.request, habit)?, round.clone()));
    }
    timeout(bound, round.under_way.notified()).await.with_context(|| {
        let (method, target) = (plan.request.method(), plan.request.uri());
        format!("no response to {method} {target} was complete within {bound:?}")
    })?;
    sleep(Duration::from_millis(fastrand::u64(LOAD_MS))).await;

    if let Some(exit) = process.wait(Duration::ZERO) {
        bail!("the server ended before the signal ({}):\n{}", exit.status, process.log.tail());
    }
    if let Some(Balancer { check, interval }) = &plan.balancer {
        spawn_local(take_out(client(check, Habit::OneRequest)?, *interval, round.clone()));
    }
    let deployed = match plan.deploy.clone() {
        Some(script) => Some(deploy(script, address.port(), bound, round, &mut clients).await?),
        None => None,
    };
    let stop = round.stop.clone();
    // The server is dropped, and its group killed, only after the clients have finished.
    let (ending, _process) =
        spawn_blocking(move || (stop.run(&process, recipient, bound), process)).await?;
    let results = timeout(bound, clients.join_all()).await;
    let results = results.context("the command has ended, but something still serves its port")?;
    results.into_iter().collect::<Result<()>>()?;
    Ok(deployed.unwrap_or(ending?))
}

/// Runs `script` under the load, and then lets the clients finish.
async fn deploy(
    script: String,
    port: u16,
    bound: Duration,
    round: &Round,
    clients: &mut JoinSet<Result<()>>,
) -> Result<Ending> {
    round.route.set(Route::InRotation);
    let stop = round.stop.clone();
    let ending = spawn_blocking(move || stop.deploy(&script, port, bound)).await??;
    sleep(LOAD_AFTER_DEPLOY).await;
    round.route.set(Route::OutOfRotation);
    // A request that nobody is going to answer is lost when the server stops.
    let deadline = Instant::now() + bound;
    while let Ok(Some(result)) = timeout_at(deadline, clients.join_next()).await {
        result??;
    }
    Ok(ending)
}

/// Sends requests back to back, until one is refused or lost, or the balancer sends no more.
async fn keep_asking(mut client: Client, round: Rc<Round>) -> Result<()> {
    while round.route.get() != Route::OutOfRotation {
        let seen = client.request().await;
        round.under_way.notify_one();
        let (seen, mut tally) = (seen?, round.tally.borrow_mut());
        tally.count(seen, &round.stop);
        if seen.0 == Outcome::Refused && round.route.get() == Route::InRotation {
            tally.blame(Cause::RefusedWhileReady);
        }
        if matches!(seen.0, Outcome::Refused | Outcome::Lost(_)) {
            break;
        }
    }
    Ok(())
}

async fn take_out(checker: Client, interval: Duration, round: Rc<Round>) {
    // The clients meet the same errors as the checker, and report them.
    if balancer::await_flip(checker, interval).await.is_ok() {
        round.route.set(Route::OutOfRotation);
    }
}
