//! `make bench`: lastcall against its async twins, and against file servers.
//! `docs/performance.md` gives the method.

mod client;
mod measures;
mod peers;
mod procfs;
mod programs;
mod report;
mod results;
mod rig;
mod server;
mod site;
mod stats;
mod tools;
mod workload;
mod wrk;

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use measures::Measure;
use report::{chart, json, manual, table};
use results::Results;
use rig::{Rig, Setup};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../docs");

/// Measures lastcall against hyper and axum, and on files against nginx, lighttpd and h2o. An error
/// or a wrong answer fails the run; a missed target is only reported.
#[derive(Debug, Parser)]
struct Options {
    /// Take only these measures, separated by commas
    #[arg(long, value_name = "MEASURES", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(measures::ALL.iter().map(|m| m.name)))]
    only: Vec<String>,
    /// How many times to measure each server
    #[arg(long, default_value = "4")]
    rounds: NonZeroUsize,
    /// Also rewrite the figures in docs/performance.md and the chart docs/performance.svg
    #[arg(long, conflicts_with = "only")]
    publish: bool,
}

impl Options {
    fn includes(&self, measure: &Measure) -> bool {
        self.only.is_empty() || self.only.iter().any(|name| name.eq_ignore_ascii_case(measure.name))
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let chosen: Vec<&Measure> = measures::ALL.iter().filter(|m| options.includes(m)).collect();
    let tools = chosen.iter().flat_map(|measure| measure.all_tools()).chain([tools::TASKSET]);
    let versions = tools.map(|tool| tool.version()).collect::<Result<_>>()?;
    let setup = Setup::describe(versions, options.rounds.get())?;
    for program in BTreeSet::from_iter(chosen.iter().flat_map(|measure| measure.programs())) {
        eprintln!("building {}", program.file);
        program.build()?;
    }

    let rig = Rig::set_up()?;
    process_rig::kill_on_interrupt()?;
    let results = run(&rig, &chosen, setup.rounds)?;

    let figures = manual::figures(&setup, &table::render(&results));
    let chart = chart::render(&results);
    println!("\n{figures}");
    save(&rig.scratch("results.json"), &json::render(&setup, &results))?;
    save(&rig.scratch("results.svg"), &chart)?;
    if options.publish {
        publish(&figures, &chart)?;
    }
    Ok(())
}

fn run(rig: &Rig, measures: &[&Measure], rounds: usize) -> Result<Results> {
    let started = Instant::now();
    let mut results = Results::default();
    for round in 0..rounds {
        for measure in measures {
            let seconds = started.elapsed().as_secs();
            eprintln!("{seconds:3} s  round {} of {rounds}: {}", round + 1, measure.name);
            // The servers take turns to go first, so that none always follows the same load.
            let order = measure.contenders.iter().cycle().skip(round);
            for &contender in order.take(measure.contenders.len()) {
                let readings = (measure.run)(rig, contender)
                    .with_context(|| format!("{} failed on {}", measure.name, contender.name()))?;
                readings.into_iter().for_each(|reading| results.record(contender, reading));
            }
        }
    }
    Ok(results)
}

fn publish(figures: &str, chart: &str) -> Result<()> {
    let docs = fs::canonicalize(DOCS)?;
    let page = docs.join("performance.md");
    let old = fs::read_to_string(&page).context("cannot read docs/performance.md")?;
    save(&page, &manual::with_figures(&old, figures)?)?;
    save(&docs.join("performance.svg"), chart)
}

fn save(path: &Path, contents: &str) -> Result<()> {
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("wrote {}", path.display());
    Ok(())
}
