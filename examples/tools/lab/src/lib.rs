//! Grades a server against the stages of docs/lab, by talking to it and signalling it.

// It watches the server through /proc.
#![cfg(target_os = "linux")]

mod check;
mod client;
mod deadline;
mod language;
mod processes;
mod report;
mod server;
mod stages;
mod symptom;
mod threads;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use check::Check;
use clap::{Parser, value_parser};
use report::{Outcome, Report};
use server::Launcher;
use stages::{STAGES, Stage};

/// Grades a server against the stages of the lab.
#[derive(Parser)]
struct Options {
    /// A shell command that serves on $PORT. Without it, the starter in --dir is run
    server: Option<String>,
    /// The folder to run it in [default: the current one, or my-server if there is no command]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Check only this stage
    #[arg(long, value_parser = value_parser!(u8).range(1..=STAGES.len() as i64))]
    stage: Option<u8>,
    /// Go on after a check has failed
    #[arg(long)]
    all: bool,
    /// Print one JSON object, for an autograder. It implies --all
    #[arg(long)]
    json: bool,
    /// How long the server may take over anything that should happen at once
    #[arg(long, default_value_t = 5_000, value_parser = value_parser!(u64).range(1..=30_000))]
    patience_ms: u64,
    /// How long it may take to compile and to listen
    #[arg(long, default_value_t = 120_000, value_parser = value_parser!(u64).range(1..=3_600_000))]
    start_ms: u64,
}

/// Runs the checks that the command line asks for, and returns whether they all passed.
pub fn grade() -> Result<bool> {
    let options = Options::parse();
    let launcher = launcher(&options)?;
    let mut report = Report::new(&launcher, options.json);
    let is_chosen = |stage: &&Stage| options.stage.is_none_or(|number| number == stage.number);
    let mut go_on = true;
    for stage in STAGES.into_iter().filter(is_chosen) {
        report.begin(stage, go_on);
        for check in stage.checks {
            let outcome = if go_on { decide(check, &launcher) } else { Outcome::NotRun };
            go_on = match outcome {
                Outcome::Passed => true,
                Outcome::Failed(_) => options.all || options.json,
                // Each further check would wait as long to say the same.
                Outcome::NoServer(_) | Outcome::NotRun => false,
            };
            report.add(check, outcome);
        }
    }
    report.finish()
}

/// Repeats a check that missed its moment, so that a busy machine neither passes nor fails a server.
fn decide(check: &Check, launcher: &Launcher) -> Outcome {
    const TRIES: usize = 10;
    let is_verdict =
        |it: &Outcome| !matches!(it, Outcome::Failed(failure) if failure.is_too_late());
    let verdict = (1..TRIES).map(|_| try_check(check, launcher)).find(is_verdict);
    verdict.unwrap_or_else(|| try_check(check, launcher))
}

/// Each check has a server of its own, so that none depends on the one before.
fn try_check(check: &Check, launcher: &Launcher) -> Outcome {
    let server = match launcher.start(check.settings) {
        Ok(server) => server,
        Err(failure) => return Outcome::NoServer(failure),
    };
    match (check.run)(&server) {
        Ok(()) => Outcome::Passed,
        Err(failure) => Outcome::Failed(server.add_evidence(failure)),
    }
}

fn launcher(options: &Options) -> Result<Launcher> {
    let given = options.server.as_deref().map(str::trim).filter(|script| !script.is_empty());
    let default_dir = if given.is_some() { "." } else { "my-server" };
    let dir = options.dir.clone().unwrap_or(default_dir.into());
    ensure!(dir.is_dir(), "there is no folder {}: run `make lab` first", dir.display());
    let script = given.map_or_else(|| starter_script(&dir), Ok)?.to_owned();
    Ok(Launcher {
        script,
        dir: dir.canonicalize()?,
        patience: Duration::from_millis(options.patience_ms),
        start_time: Duration::from_millis(options.start_ms),
        family: processes::Family::adopt()?,
    })
}

fn starter_script(dir: &Path) -> Result<&'static str> {
    if dir.join("Cargo.toml").exists() {
        Ok("cargo run --quiet")
    } else if dir.join("server.py").exists() {
        Ok("python3 server.py")
    } else if dir.join("server.mjs").exists() {
        Ok("node server.mjs")
    } else {
        bail!(
            "{} has no Cargo.toml, server.py or server.mjs: give the command in SERVER",
            dir.display()
        )
    }
}
