//! `make bench`: lastcall against other servers. `docs/performance.md` gives the method.

mod aims;
mod client;
mod contender;
mod measures;
mod peers;
mod plan;
mod procfs;
mod programs;
mod report;
mod results;
mod rig;
mod server;
mod site;
mod stats;
mod tls;
mod tools;
mod workload;
mod wrk;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;

use contender::Contender;
use measures::Measure;
use plan::{Plan, Step};
use report::{chart, json, manual};
use results::Results;
use rig::{Rig, Setup};

/// With fewer, a lead of a tenth is often called a tie.
const ROUNDS: usize = 15;
const QUICK_ROUNDS: usize = 4;
const QUICK_MEASURES: [&str; 5] = ["instructions", "keep-alive", "pipelined", "close", "memory"];
const QUICK_RIVALS: [Contender; 3] = [Contender::Hyper, Contender::HyperFull, Contender::May];

/// Measures lastcall against hyper, axum, may_minihttp, tiny_http and Node, on TCP against tokio, on
/// files against nginx, lighttpd and h2o, and as a proxy against nginx and HAProxy. An error or a
/// wrong answer fails the run; a missed aim is only reported.
#[derive(Debug, Parser)]
struct Options {
    /// Take about a minute: the main measures, against hyper and may_minihttp
    #[arg(long)]
    quick: bool,
    /// Take only these measures, separated by commas
    #[arg(long, value_name = "MEASURES", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(measures::ALL.iter().map(|m| m.name)))]
    only: Vec<String>,
    /// Compare lastcall with only these servers, separated by commas
    #[arg(long, value_name = "SERVERS", value_delimiter = ',')]
    #[arg(value_parser = |name: &str| Contender::try_from(name.to_owned()))]
    against: Vec<Contender>,
    /// How many times to measure each server [default: 15, or 4 with --quick]
    #[arg(long)]
    rounds: Option<NonZeroUsize>,
    /// Measure nothing, and report an earlier run's results.json
    #[arg(long, value_name = "FILE", conflicts_with_all = ["quick", "only", "against", "rounds"])]
    from: Option<PathBuf>,
    /// Also write docs/results.md, the figures in docs/performance.md and their chart
    #[arg(long, conflicts_with_all = ["quick", "only", "against"])]
    publish: bool,
}

impl Options {
    fn includes(&self, measure: &Measure) -> bool {
        match &self.only[..] {
            [] => !self.quick || QUICK_MEASURES.contains(&measure.name),
            names => names.iter().any(|name| name.eq_ignore_ascii_case(measure.name)),
        }
    }

    fn rivals(&self) -> &[Contender] {
        match &self.against[..] {
            [] if self.quick => &QUICK_RIVALS,
            [] => &Contender::ALL,
            named => named,
        }
    }

    fn rounds(&self) -> usize {
        self.rounds.map_or(if self.quick { QUICK_ROUNDS } else { ROUNDS }, NonZeroUsize::get)
    }

    fn is_everything(&self) -> bool {
        !self.quick && self.only.is_empty() && self.against.is_empty()
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let rig = Rig::new()?;
    let (setup, results) = match &options.from {
        Some(file) => load(file).with_context(|| format!("cannot read {}", file.display()))?,
        None => measure(&rig, &options)?,
    };

    let chart = chart::render(&results);
    print!("{}", report::for_terminal(&setup, &results));
    save(&rig.scratch("results.svg"), &chart)?;
    eprintln!("The benchmark's files are in {}", rig.scratch("").display());
    if options.publish {
        publish(&setup, &results, &chart)?;
    }
    Ok(())
}

fn measure(rig: &Rig, options: &Options) -> Result<(Setup, Results)> {
    rig.check_cores()?;
    let chosen = Vec::from_iter(measures::ALL.iter().filter(|measure| options.includes(measure)));
    let mut plan = Plan::new(&chosen, options.rivals(), options.rounds());
    let (versions, programs) = (tools::versions(plan.tools())?, plan.programs());
    let mut setup = Setup::describe(rig, &programs, versions, options.rounds())?;
    for (index, program) in programs.iter().enumerate() {
        eprintln!("Building {} ({} of {})", program.file, index + 1, programs.len());
        program.build()?;
    }
    chosen.iter().try_for_each(|measure| (measure.prepare)())?;

    rig.prepare_for_load()?;
    process_rig::kill_on_interrupt()?;
    let mut results = Results::default();
    for (index, step) in plan.steps.clone().into_iter().enumerate() {
        plan.show_progress(index);
        let (Step { measure, contender, .. }, began) = (step, Instant::now());
        let outcome = (measure.run)(rig, contender);
        plan.hide_progress();
        let failure = || format!("{} failed on {}", measure.name, contender.name());
        for reading in outcome.with_context(failure)? {
            results.record(contender, measure.precision, reading);
        }
        // At every step, so that a failure does not cost what has been measured.
        setup.complete = options.is_everything() && index + 1 == plan.steps.len();
        save(&rig.scratch("results.json"), &json::render(&setup, &results))?;
        plan.note_duration(step, began.elapsed());
    }
    Ok((setup, results))
}

fn load(file: &Path) -> Result<(Setup, Results)> {
    json::parse(&fs::read_to_string(file)?)
}

fn publish(setup: &Setup, results: &Results, chart: &str) -> Result<()> {
    ensure!(setup.complete, "only a whole run can be published, and this is part of one");
    let docs = Path::new(programs::CHECKOUT).join("docs");
    let page = docs.join("performance.md");
    let old = fs::read_to_string(&page).context("cannot read docs/performance.md")?;
    save(&page, &manual::fill(&old, setup, results)?)?;
    save(&docs.join("results.md"), &manual::results_page(setup, results))?;
    save(&docs.join("performance.svg"), chart)?;
    eprintln!("Wrote docs/results.md, docs/performance.md and docs/performance.svg");
    Ok(())
}

fn save(path: &Path, contents: &str) -> Result<()> {
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}
