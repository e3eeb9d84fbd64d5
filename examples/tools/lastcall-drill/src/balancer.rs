//! A load balancer's checks of a readiness path.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{sleep, timeout};

use crate::client::Client;
use crate::connection::{Outcome, Request};

/// The pause between checks of a server that is starting.
const START_INTERVAL: Duration = Duration::from_millis(10);

pub struct Balancer {
    pub check: Request,
    pub interval: Duration,
}

impl Balancer {
    pub async fn await_ready(&self, checker: &mut Client, bound: Duration) -> Result<()> {
        let mut last = "no answer".to_owned();
        let checks = async {
            loop {
                match checker.request().await?.0 {
                    outcome if is_ready(outcome) == Some(true) => return Ok(()),
                    Outcome::Answered(status) => last = status.to_string(),
                    Outcome::Deferred => last = "503 Service Unavailable".to_owned(),
                    Outcome::Refused | Outcome::Lost(_) => {}
                }
                sleep(START_INTERVAL).await;
            }
        };
        match timeout(bound, checks).await {
            Ok(result) => result,
            Err(_) => bail!("{} was not ready within {bound:?}: it gave {last}", self.check.uri()),
        }
    }
}

/// Returns when the server has said that it is not ready. Called at the signal, it gives the server
/// the worst case: a check has only just passed.
pub async fn await_flip(mut checker: Client, interval: Duration) -> Result<()> {
    loop {
        sleep(interval).await;
        if is_ready(checker.request().await?.0) == Some(false) {
            return Ok(());
        }
    }
}

/// As in Kubernetes, a status below 400 passes. `None` if the server did not say.
fn is_ready(outcome: Outcome) -> Option<bool> {
    match outcome {
        Outcome::Answered(status) => Some(status.as_u16() < 400),
        Outcome::Deferred => Some(false),
        Outcome::Refused | Outcome::Lost(_) => None,
    }
}
