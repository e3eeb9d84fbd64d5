//! The machine: its cores, its limits, and where files go.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

use crate::contender::Contender;
use crate::procfs::{self, field, first_number};
use crate::programs::Program;
use crate::server::Launch;
use crate::site::Site;
use crate::tools::{TASKSET, output_of, version_in};

/// The crates whose versions are reported.
const REPORTED: [&str; 7] =
    ["axum ", "hyper ", "lastcall ", "may_minihttp ", "rustls ", "tiny_http ", "tokio "];

/// How many cores a server gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cores {
    One = 1,
    Two = 2,
}

/// Some of the machine's cores, by number.
#[derive(Clone, Copy, Debug)]
pub struct CoreList<'a>(&'a [usize]);

impl CoreList<'_> {
    pub fn count(self) -> usize {
        self.0.len()
    }

    /// Runs its arguments on these cores.
    pub fn command(self) -> Command {
        let mut command = TASKSET.command();
        let list = Vec::from_iter(self.0.iter().map(usize::to_string)).join(",");
        command.args(["--cpu-list", &list]);
        command
    }
}

#[derive(Debug)]
pub struct Rig {
    /// Cargo's target directory.
    target: PathBuf,
    /// The load gets the first and the server the last, as those are unlikely to be two threads of
    /// one physical core.
    cores: Vec<usize>,
    site: OnceCell<Site>,
}

impl Rig {
    pub fn new() -> Result<Rig> {
        let allowed = sched_getaffinity(None)?;
        let cores = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)));
        let program = env::current_exe()?;
        let target = program.ancestors().nth(2).context("run the benchmark with `make bench`")?;
        let rig = Rig { target: target.to_owned(), cores, site: OnceCell::new() };
        fs::create_dir_all(rig.scratch(""))?;
        Ok(rig)
    }

    /// So that a machine that is too small is turned down before the builds.
    pub fn check_cores(&self) -> Result<()> {
        let why = "one for the server and one for the load";
        ensure!(self.cores.len() >= 2, "the benchmark needs two cores: {why}");
        Ok(())
    }

    /// Moves this thread, and so every load tool that it starts, to a core other than the server's.
    pub fn prepare_for_load(&self) -> Result<()> {
        let mut load_only = CpuSet::new();
        load_only.set(self.cores[0]);
        sched_setaffinity(None, &load_only)?;

        // The usual soft limit is far below the number of connections. Servers inherit this one.
        let maximum = getrlimit(Resource::Nofile).maximum;
        Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
    }

    pub fn launch(&self, contender: Contender) -> Launch<'_> {
        Launch::new(self, contender)
    }

    /// The files to serve. They are written once, when a measure first needs them.
    pub fn site(&self) -> Result<&Site> {
        if let Some(site) = self.site.get() {
            return Ok(site);
        }
        let site = Site::create()?;
        Ok(self.site.get_or_init(|| site))
    }

    pub fn server_cores(&self, cores: Cores) -> CoreList<'_> {
        CoreList(&self.cores[self.cores.len() - cores as usize..])
    }

    /// As many as the server has. On a machine with too few, some are the server's too.
    pub fn load_cores(&self, cores: Cores) -> CoreList<'_> {
        CoreList(&self.cores[..cores as usize])
    }

    pub fn path_of(&self, program: Program) -> PathBuf {
        self.target.join("release").join(program.file)
    }

    /// A file in `target`.
    pub fn built(&self, path: &str) -> PathBuf {
        self.target.join(path)
    }

    /// A file in `target/bench`.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.target.join("bench").join(name)
    }
}

/// What a reader needs to know to repeat a run.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Setup {
    pub hardware: String,
    /// Where the load runs when the server has two cores.
    pub two_cores: String,
    pub versions: Vec<String>,
    pub rounds: usize,
    /// Whether every measure was taken from every server, to the last round.
    pub complete: bool,
}

impl Setup {
    pub fn describe(
        rig: &Rig,
        programs: &BTreeSet<Program>,
        tool_versions: Vec<String>,
        rounds: usize,
    ) -> Result<Setup> {
        let rustc = output_of(Command::new("rustc").arg("--version"))?;
        let mut versions = Vec::from_iter(version_in(&rustc).map(|v| format!("rustc {v}")));
        let mut crates = BTreeSet::new();
        for program in programs {
            crates.extend(program.crates()?);
        }
        crates.retain(|name| REPORTED.iter().any(|it| name.starts_with(it)));
        versions.extend(crates.into_iter().chain(tool_versions));
        let two_cores = match rig.cores.len() {
            4.. => "the load has two cores of its own",
            _ => "the load shares the servers' cores, as the machine has fewer than four",
        };
        let (hardware, two_cores) = (hardware()?, two_cores.to_owned());
        Ok(Setup { hardware, two_cores, versions, rounds, complete: false })
    }
}

fn hardware() -> Result<String> {
    let cpus = procfs::read("/proc/cpuinfo")?;
    let model = field(&cpus, "model name").unwrap_or(env::consts::ARCH);
    let count = cpus.lines().filter(|line| line.starts_with("processor")).count();
    let kind = if cpus.contains(" hypervisor") { "virtual CPUs" } else { "CPUs" };
    let memory = procfs::read("/proc/meminfo")?;
    let kib = field(&memory, "MemTotal").and_then(first_number).context("no MemTotal")?;
    let gib = kib as f64 / f64::from(1 << 20);
    let release = procfs::read("/proc/sys/kernel/osrelease")?;
    let kernel = version_in(&release).context("the kernel has no version")?;
    Ok(format!("{model}, {count} {kind}, {gib:.0} GiB, Linux {kernel}"))
}
