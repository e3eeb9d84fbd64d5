//! What a server costs before its first request and after its last.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::programs::{self, Program};
use crate::results::{Reading, Target, Unit};
use crate::rig::Rig;
use crate::server::Contender;
use crate::stats::Summary;

const MAX_BINARY_KIB: Target = Target::AtMost(1536.0);
const STARTS_PER_ROUND: usize = 5;

/// The release profile strips every binary.
pub fn size(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let size = |label: &str, program: Program| -> Result<Reading> {
        let bytes = fs::metadata(rig.path_of(program))?.len();
        Ok(Reading::new(label, bytes as f64 / 1024.0, Unit::KiB))
    };
    let program = contender.program().context("a peer is not built here")?;
    let smallest = if contender == Contender::Lastcall { programs::HELLO } else { program };
    Ok(vec![
        size("Stripped size", program)?.target(MAX_BINARY_KIB),
        size("Stripped size, with examples/hello", smallest)?.target(Target::OfHyper(1.0)),
        Reading::new("Crates depended on", program.crates()?.len() as f64, Unit::Count),
    ])
}

pub fn start_and_exit(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let (mut starts, mut exits) = (Vec::new(), Vec::new());
    for _ in 0..STARTS_PER_ROUND {
        let server = rig.launch(contender).start()?;
        starts.push(server.startup_time());
        exits.push(server.stop()?);
    }
    Ok(vec![
        median("Time to first response", &starts)?,
        median("Time from signal to exit", &exits)?,
    ])
}

fn median(label: &str, times: &[Duration]) -> Result<Reading> {
    let millis: Vec<f64> = times.iter().map(|time| time.as_secs_f64() * 1e3).collect();
    let summary = Summary::of(&millis).context("no server was started")?;
    Ok(Reading::new(label, summary.median, Unit::Millis))
}
