//! Latency at a fixed rate, from h2load's log of every request.

use std::fs;

use anyhow::{Context, Result, bail, ensure};

use crate::procfs::field;
use crate::results::{Reading, Target, Unit};
use crate::rig::Rig;
use crate::server::{Contender, Running};
use crate::stats::percentile;
use crate::tools::{H2LOAD, output_of};
use crate::workload::{Reuse, Workload};
use crate::wrk::Background;

const CLIENTS: usize = 100;
/// At any higher rate, h2load sends a client's requests in bursts.
const RATE_PER_CLIENT: usize = 100;
const REQUESTS: usize = 12_000;
/// The first requests, which are sent while clients are still connecting, do not count.
const WARM_UP: usize = 1_000;
const FLOOD_DEPTH: u64 = 1024;

pub fn alone(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let latencies = sample(rig, &rig.launch(contender).start()?)?;
    readings("Latency", &latencies)
}

pub fn beside_a_flood(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let server = rig.launch(contender).for_pipelining().start()?;
    let flood =
        Workload { connections: 1, reuse: Reuse::Pipelined(FLOOD_DEPTH), ..Workload::plain() };
    let flood = Background::start(rig, &server, &flood)?;
    let mut readings = readings("Latency beside a flood", &sample(rig, &server)?)?;
    readings.push(Reading::new("The flood's requests", flood.finish()?, Unit::PerSecond));
    Ok(readings)
}

fn readings(name: &str, sorted: &[u64]) -> Result<Vec<Reading>> {
    let reading = |(label, per_mille, target): (&str, usize, Option<Target>)| {
        let micros = percentile(sorted, per_mille).context("h2load logged no requests")?;
        Ok(Reading::new(format!("{name}: {label}"), micros as f64, Unit::Micros).target(target))
    };
    let wanted = [("p50", 500, None), ("p99", 990, Some(Target::NoWorse)), ("p99.9", 999, None)];
    wanted.into_iter().map(reading).collect()
}

/// Latencies in microseconds, sorted.
fn sample(rig: &Rig, server: &Running) -> Result<Vec<u64>> {
    let workload = Workload::plain();
    let log = rig.scratch("h2load.log");
    // h2load appends.
    fs::write(&log, "")?;
    let output = output_of(
        H2LOAD
            .command()
            .args(["--h1", "--connection-active-timeout=30s"])
            // Clients start a millisecond apart, so that they do not all send at the same instant.
            .args(["--rate=1", "--rate-period=1ms"])
            .arg(format!("--clients={CLIENTS}"))
            .arg(format!("--rps={RATE_PER_CLIENT}"))
            .arg(format!("--requests={REQUESTS}"))
            .arg(format!("--log-file={}", log.display()))
            .arg(server.url(&workload.path)),
    )?;
    let mut latencies = parse_log(&fs::read_to_string(log)?)?;
    ensure!(
        latencies.len() == REQUESTS
            && body_bytes(&output) == Some(REQUESTS * workload.answer.len()),
        "h2load did not get {REQUESTS} right answers:\n{output}"
    );
    latencies.drain(..WARM_UP);
    latencies.sort_unstable();
    Ok(latencies)
}

/// Each line has a start time, a status and a latency.
fn parse_log(log: &str) -> Result<Vec<u64>> {
    let latency = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
        [_, "200", micros, ..] => Ok(micros.parse()?),
        _ => bail!("h2load logged a failed request: {line}"),
    };
    log.lines().map(latency).collect()
}

fn body_bytes(output: &str) -> Option<usize> {
    let (_, count) = field(output, "traffic")?.strip_suffix(") data")?.rsplit_once('(')?;
    count.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_gives_latencies_unless_a_request_failed() {
        assert_eq!(parse_log("1700\t200\t85\n1800\t200\t61\tlater\n").unwrap(), [85, 61]);
        assert!(parse_log("1700\t200\t85\n1800\t503\t61\n").is_err());
        assert!(parse_log("1700\t-1\t85\n").is_err());
    }

    #[test]
    fn body_bytes_are_told_from_other_traffic() {
        let output = "traffic: 1.36MB (1428000) total, 949.22KB (972000) headers \
                      (space savings 0.00%), 35.16KB (36000) data\n";
        assert_eq!(body_bytes(output), Some(36_000));
        assert_eq!(body_bytes("finished in 1.2s"), None);
    }
}
