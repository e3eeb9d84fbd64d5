//! What a server costs before its first request and after its last.

use std::fs;
use std::process;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::contender::{Contender, Edition};
use crate::results::{Reading, Table, Unit};
use crate::rig::Rig;
use crate::stats::Summary;

const STARTS_PER_ROUND: usize = 5;

/// The release profile strips every binary.
pub fn size(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    for (edition, suffix) in [(Edition::Usual, ""), (Edition::Hello, " of hello")] {
        if let Some(program) = contender.program(edition) {
            let kib = fs::metadata(rig.path_of(program))?.len() as f64 / 1024.0;
            readings.push(Table::Footprint.reading(
                format!("Stripped size{suffix}"),
                kib,
                Unit::KiB,
            ));
        }
    }
    let crates = contender.program(Edition::Usual).context("it is not built here")?.crates()?;
    readings.push(Table::Footprint.reading("Crates depended on", crates.len() as f64, Unit::Count));
    Ok(readings)
}

pub fn cold_build(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let program = contender.program(Edition::Hello).context("it has no hello")?;
    let began = Instant::now();
    program.build_in(&rig.scratch(&format!("cold-{}", process::id())))?;
    let seconds = began.elapsed().as_secs_f64();
    Ok(vec![Table::Footprint.reading("Cold build of hello", seconds, Unit::Seconds)])
}

pub fn hello(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let (mut starts, mut kib) = (Vec::new(), 0.0);
    for _ in 0..STARTS_PER_ROUND {
        let server = rig.launch(contender).edition(Edition::Hello).start()?;
        starts.extend(server.startup_time);
        kib += server.resident_bytes()? as f64 / 1024.0 / STARTS_PER_ROUND as f64;
    }
    Ok(vec![
        Table::Footprint.reading("Idle RSS of hello", kib, Unit::KiB),
        median("Time to first response of hello", &starts)?,
    ])
}

pub fn start_and_exit(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let (mut starts, mut exits) = (Vec::new(), Vec::new());
    for _ in 0..STARTS_PER_ROUND {
        let server = rig.launch(contender).start()?;
        starts.extend(server.startup_time);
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
    Ok(Table::Footprint.reading(label, summary.median, Unit::Millis))
}
