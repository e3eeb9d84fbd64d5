//! The machine: its cores, its limits, and where files go.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::procfs::{self, field, first_number};
use crate::programs::{self, Program};
use crate::server::{Contender, Launch};
use crate::site::Site;
use crate::tools::{output_of, version_in};

/// The crates whose versions are reported.
const RIVALS: [&str; 3] = ["axum ", "hyper ", "tokio "];

#[derive(Debug)]
pub struct Rig {
    /// Cargo's target directory.
    target: PathBuf,
    server_core: usize,
    site: OnceCell<Site>,
}

impl Rig {
    /// Moves this thread, and so every load tool that it starts, to a core other than the server's.
    pub fn set_up() -> Result<Rig> {
        let allowed = sched_getaffinity(None)?;
        let cores: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
        // The first and the last, as those are unlikely to be two threads of one physical core.
        let [load_core, .., server_core] = cores[..] else {
            bail!("the benchmark needs two cores: one for the server and one for the load");
        };
        let mut load_only = CpuSet::new();
        load_only.set(load_core);
        sched_setaffinity(None, &load_only)?;

        // The usual soft limit is far below the number of connections. Servers inherit this one.
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;

        let program = env::current_exe()?;
        let target = program.ancestors().nth(2).context("run the benchmark with `make bench`")?;
        let rig = Rig { target: target.to_owned(), server_core, site: OnceCell::new() };
        fs::create_dir_all(rig.scratch(""))?;
        Ok(rig)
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

    pub fn server_core(&self) -> usize {
        self.server_core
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
#[derive(Debug)]
pub struct Setup {
    pub hardware: String,
    pub versions: Vec<String>,
    pub rounds: usize,
}

impl Setup {
    pub fn describe(tool_versions: BTreeSet<String>, rounds: usize) -> Result<Setup> {
        let rustc = output_of(Command::new("rustc").arg("--version"))?;
        let mut versions = Vec::from_iter(version_in(&rustc).map(|v| format!("rustc {v}")));
        let crates = programs::AXUM.crates()?.into_iter();
        versions.extend(crates.filter(|name| RIVALS.iter().any(|rival| name.starts_with(rival))));
        versions.extend(tool_versions);
        Ok(Setup { hardware: hardware()?, versions, rounds })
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
