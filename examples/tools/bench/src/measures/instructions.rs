//! Instructions in user space, which unlike time do not depend on what else the machine does.

use std::fs;

use anyhow::{Context, Result};

use crate::procfs::{field, first_number};
use crate::results::{Reading, Target, Unit};
use crate::rig::Rig;
use crate::server::Contender;
use crate::tools::VALGRIND;
use crate::workload::Workload;
use crate::wrk;

const MAX_INSTRUCTIONS: Target = Target::AtMost(2700.0);
const SHORT_RUN: u64 = 1_000;
const LONG_RUN: u64 = 11_000;

/// lastcall's default, which the twins do not have unless they are told to.
const HEADERS_TIMEOUT: (&str, u64) = ("HEADERS_TIMEOUT_MS", 10_000);

pub fn per_request(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let each = cost_of_one(rig, contender, None)?;
    let reading = Reading::new("Instructions per keep-alive request", each, Unit::Count);
    let mut readings = vec![reading.target(MAX_INSTRUCTIONS)];
    let with_timeout = match contender {
        Contender::Lastcall => each,
        Contender::Hyper => cost_of_one(rig, contender, Some(HEADERS_TIMEOUT))?,
        // `axum::serve` has no such setting.
        Contender::Axum | Contender::Peer(_) => return Ok(readings),
    };
    readings.push(Reading::new("The same, with a headers timeout", with_timeout, Unit::Count));
    Ok(readings)
}

/// Starting, connecting and exiting cost the same in a long run as in a short one, and cancel out.
fn cost_of_one(rig: &Rig, contender: Contender, setting: Option<(&str, u64)>) -> Result<f64> {
    let count = |requests| count(rig, contender, setting, requests);
    Ok((count(LONG_RUN)? - count(SHORT_RUN)?) / (LONG_RUN - SHORT_RUN) as f64)
}

/// The instructions in the whole life of a server that answers so many requests.
fn count(
    rig: &Rig,
    contender: Contender,
    setting: Option<(&str, u64)>,
    requests: u64,
) -> Result<f64> {
    let profile = rig.scratch(&format!("callgrind.{}", contender.name()));
    let output = format!("--callgrind-out-file={}", profile.display());
    let launch = rig.launch(contender).under(&[VALGRIND.program, "--tool=callgrind", &output]);
    let server =
        setting.into_iter().fold(launch, |it, (name, value)| it.env(name, value)).start()?;
    wrk::check(rig, &server, &Workload::plain(), requests)?;
    server.stop()?;
    Ok(total_in(&fs::read_to_string(profile)?)? as f64)
}

fn total_in(profile: &str) -> Result<u64> {
    field(profile, "totals").and_then(first_number).context("callgrind wrote no total")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_finished_profile_has_a_total() {
        let body = "events: Ir\nsummary: 1200\n\nfn=(1) core::fmt::write\n0 1200\n";
        assert_eq!(total_in(&format!("{body}\ntotals: 1200\n")).unwrap(), 1200);
        assert!(total_in(body).is_err());
    }
}
