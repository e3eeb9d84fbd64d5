//! Load from wrk, as fast as the server answers.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use process_rig::{Child, Process, Signal};

use crate::client::IO_TIMEOUT;
use crate::contender::Contender;
use crate::procfs::{field, first_number, read};
use crate::rig::Rig;
use crate::server::{Cost, Running};
use crate::tools::{CHRT, WRK, output_of};
use crate::workload::Workload;

/// Many short rounds cancel a machine's drift better than a few long ones. wrk notices the end at
/// its next tenth of a second, so a run takes half a second.
const TIMED_RUN: Duration = Duration::from_millis(450);
/// The bound on a run that should end by count, or be killed.
const LONGEST_RUN: Duration = Duration::from_secs(60);
/// The warm-up's length, in batches on each connection.
const WARM_UP_BATCHES: u64 = 4;
/// Node compiles its hot functions only after thousands of calls.
const JIT_WARM_UP: Duration = Duration::from_secs(1);

/// Warms the server up, checking every body, and then loads it for a fixed time.
pub fn time(rig: &Rig, server: &Running, workload: &Workload) -> Result<Cost> {
    let response_bytes = server.exchange(workload)?;
    let in_flight = workload.connections * workload.depth();
    check(rig, server, workload, WARM_UP_BATCHES * in_flight)?;
    if server.contender == Contender::Node {
        run_for(JIT_WARM_UP, rig, server, workload)?;
    }

    let (totals, cpu) = server.cpu_during(|| run_for(TIMED_RUN, rig, server, workload))?;
    totals.check_bytes(response_bytes, in_flight)?;
    // By bytes, as the run's end cuts off a good part of the work when responses are large.
    let responses = totals.bytes as f64 / response_bytes as f64;
    Ok(Cost::of(responses, Duration::from_micros(totals.micros), cpu))
}

/// wrk takes a duration only in whole seconds, but it also stops and reports at SIGINT.
fn run_for(duration: Duration, rig: &Rig, server: &Running, workload: &Workload) -> Result<Totals> {
    let cores = rig.load_cores(server.cores);
    let mut wrk = cores.command();
    wrk.args([WRK.program, &format!("--threads={}", cores.count())]);
    configure(&mut wrk, rig, server, workload)?;
    let wrk = Process::spawn(&mut wrk)?;
    wrk.log.wait_for("starting", IO_TIMEOUT)?;
    ensure!(wrk.wait(duration).is_none(), "wrk ended early:\n{}", wrk.log.tail());
    wrk.child.signal(Signal::INT)?;
    wrk.wait(IO_TIMEOUT).context("wrk did not stop")?;
    Totals::parse(&wrk.log.text())
}

/// Loads the server until `count` responses have come, and compares each with the right one.
pub fn check(rig: &Rig, server: &Running, workload: &Workload, count: u64) -> Result<()> {
    let mut wrk = WRK.command();
    configure(wrk.arg("--threads=1"), rig, server, workload)?;
    let output = output_of(wrk.arg(count.to_string()))?;
    ensure!(field(&output, "checked").is_some(), "fewer than {count} responses came:\n{output}");
    Ok(())
}

/// Load that goes on while something else is measured. Dropping it ends it.
#[derive(Debug)]
pub struct Background {
    wrk: Child,
    began: Instant,
    response_bytes: u64,
}

impl Background {
    /// It runs in the idle class, so that it gives way at once to the client whose core it shares.
    pub fn start(rig: &Rig, server: &Running, workload: &Workload) -> Result<Background> {
        let response_bytes = server.exchange(workload)?;
        let mut wrk = CHRT.command();
        wrk.args(["--idle", "0", WRK.program, "--threads=1"]).stdout(Stdio::null());
        configure(&mut wrk, rig, server, workload)?;
        Ok(Background { wrk: Child::spawn(&mut wrk)?, began: Instant::now(), response_bytes })
    }

    /// Returns the responses that it got per second, judged by the bytes that it read. wrk's own
    /// report loops for ever once a connection gets more than a million responses a second.
    pub fn finish(self) -> Result<f64> {
        ensure!(self.wrk.wait(Duration::ZERO).is_none(), "the background load ended early");
        let io = read(&format!("/proc/{}/io", self.wrk.id()))?;
        let bytes = field(&io, "rchar").and_then(first_number).context("no count of bytes read")?;
        Ok((bytes / self.response_bytes) as f64 / self.began.elapsed().as_secs_f64())
    }
}

fn configure(wrk: &mut Command, rig: &Rig, server: &Running, workload: &Workload) -> Result<()> {
    let [script, batch, answer] = ["wrk.lua", "batch", "answer"].map(|name| rig.scratch(name));
    fs::write(&script, include_str!("wrk.lua"))?;
    fs::write(&batch, workload.request().repeat(workload.depth() as usize))?;
    fs::write(&answer, &workload.answer)?;
    wrk.arg(format!("--timeout={}s", IO_TIMEOUT.as_secs()))
        .arg(format!("--connections={}", workload.connections))
        .arg(format!("--duration={}s", LONGEST_RUN.as_secs()))
        .arg("--script")
        .arg(script)
        .args([&format!("http://{}/", server.address), "--"])
        .args([batch, answer]);
    Ok(())
}

/// What the script prints at the end of a run that had no errors.
#[derive(Debug, PartialEq)]
struct Totals {
    responses: u64,
    bytes: u64,
    micros: u64,
}

impl Totals {
    fn parse(output: &str) -> Result<Totals> {
        let number = |name| {
            let found = field(output, name).and_then(first_number);
            found.with_context(|| format!("wrk did not report its {name}:\n{output}"))
        };
        ensure!(number("errors")? == 0, "wrk met errors:\n{output}");
        let responses = number("responses")?;
        ensure!(responses > 0, "wrk got no response:\n{output}");
        Ok(Totals { responses, bytes: number("bytes")?, micros: number("micros")? })
    }

    /// The bytes must add up to whole responses, apart from those that the run's end cut off.
    fn check_bytes(&self, each: u64, in_flight: u64) -> Result<()> {
        let Totals { responses, bytes, .. } = *self;
        ensure!(
            (responses * each..=(responses + in_flight) * each).contains(&bytes),
            "wrk read {bytes} bytes, which is not {responses} responses of {each} bytes"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = "Running 1s test @ http://127.0.0.1:3800/\nRequests/sec:   2000.00\n\
                          responses: 1000\nbytes: 100050\nmicros: 500000\nerrors: 0\n";

    #[test]
    fn totals_are_read_from_the_scripts_lines() {
        let totals = Totals::parse(OUTPUT).unwrap();
        assert_eq!(totals, Totals { responses: 1000, bytes: 100_050, micros: 500_000 });
    }

    #[test]
    fn errors_and_silence_fail_the_run() {
        assert!(Totals::parse(&OUTPUT.replace("errors: 0", "errors: 1")).is_err());
        assert!(Totals::parse(&OUTPUT.replace("responses: 1000", "responses: 0")).is_err());
        assert!(Totals::parse("unable to connect").is_err());
    }

    #[test]
    fn responses_of_another_size_fail_the_run() {
        let totals = Totals::parse(OUTPUT).unwrap();
        assert!(totals.check_bytes(100, 1).is_ok());
        assert!(totals.check_bytes(99, 1).is_err());
        assert!(totals.check_bytes(101, 1).is_err());
    }
}
