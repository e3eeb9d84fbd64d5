//! The servers, started on a core of their own.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use process_rig::{Server, Signal};

use crate::peers::{Mode, Peer};
use crate::procfs;
use crate::programs::{self, Program};
use crate::rig::Rig;
use crate::tools::{TASKSET, search_path};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contender {
    Lastcall,
    Hyper,
    Axum,
    Peer(Peer),
}

impl Contender {
    pub const FRAMEWORKS: [Contender; 3] = [Contender::Lastcall, Contender::Hyper, Contender::Axum];
    pub const FILE_SERVERS: [Contender; 4] = [
        Contender::Lastcall,
        Contender::Peer(Peer::Nginx),
        Contender::Peer(Peer::Lighttpd),
        Contender::Peer(Peer::H2o),
    ];

    pub fn name(self) -> &'static str {
        match self {
            Contender::Lastcall => "lastcall",
            Contender::Hyper => "hyper",
            Contender::Axum => "axum",
            Contender::Peer(peer) => peer.tool().program,
        }
    }

    /// What cargo builds. `None` for a peer, which comes installed.
    pub fn program(self) -> Option<Program> {
        match self {
            Contender::Lastcall => Some(programs::LASTCALL),
            Contender::Hyper => Some(programs::HYPER),
            Contender::Axum => Some(programs::AXUM),
            Contender::Peer(_) => None,
        }
    }

    pub fn peer(self) -> Option<Peer> {
        match self {
            Contender::Peer(peer) => Some(peer),
            Contender::Lastcall | Contender::Hyper | Contender::Axum => None,
        }
    }
}

/// A server that is about to start, with its default settings unless told otherwise.
#[derive(Debug)]
pub struct Launch<'a> {
    rig: &'a Rig,
    contender: Contender,
    program: Option<Program>,
    command: Command,
}

impl<'a> Launch<'a> {
    pub fn new(rig: &'a Rig, contender: Contender) -> Launch<'a> {
        let mut command = TASKSET.command();
        command.args(["--cpu-list", &rig.server_core().to_string()]);
        // Settings are environment variables, so none may come in from the user's shell.
        command.env_clear().env("PATH", search_path());
        Launch { rig, contender, program: contender.program(), command }
    }

    pub fn rig(&self) -> &'a Rig {
        self.rig
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.command.env(name, value.to_string());
        self
    }

    /// Turns on hyper's `pipeline_flush`, which is slower for large bodies. The others ignore this.
    pub fn for_pipelining(self) -> Self {
        self.env("PIPELINE_FLUSH", 1)
    }

    pub fn with_users_route(mut self) -> Self {
        if self.contender == Contender::Lastcall {
            self.program = Some(programs::USERS);
        }
        self
    }

    /// Runs the server under a tool that takes it as its last argument.
    pub fn under(mut self, tool: &[&str]) -> Self {
        self.command.args(tool);
        self
    }

    /// Returns once the server has answered a request.
    pub fn start(self) -> Result<Running> {
        let file = self.rig.path_of(self.program.context("a peer serves only files")?);
        self.start_file(&file)
    }

    /// Like [`start`](Self::start), serving the files of [`Rig::site`].
    pub fn start_on_site(mut self, mode: Mode) -> Result<Running> {
        let Some(peer) = self.contender.peer() else {
            let root = self.rig.site()?.root();
            let launch = self.env("ROOT", root.display());
            return match mode {
                Mode::Copy => launch.start(),
                Mode::Sendfile => launch.env("SENDFILE", 1).start(),
            };
        };
        let address = Server::free_address()?;
        peer.configure(&mut self.command, self.rig, address.port(), mode)?;
        Ok(Running(Server::start_on(address, &mut self.command, "/", START_TIMEOUT)?))
    }

    /// Like [`start`](Self::start), with another build of the server.
    pub fn start_file(mut self, file: &Path) -> Result<Running> {
        Ok(Running(Server::start(self.command.arg(file), "/", START_TIMEOUT)?))
    }
}

/// A server that answers. Dropping it kills it.
#[derive(Debug)]
pub struct Running(Server);

impl Running {
    pub fn address(&self) -> SocketAddr {
        self.0.address
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address())
    }

    pub fn startup_time(&self) -> Duration {
        self.0.startup_time
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        procfs::resident_bytes(self.0.process.child.id())
    }

    /// What `load` returns, and the CPU time that all the server's processes used meanwhile.
    pub fn cpu_during<T>(&self, load: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let group = self.0.process.child.id();
        let before = procfs::cpu_time_of_group(group)?;
        let outcome = load()?;
        Ok((outcome, procfs::cpu_time_of_group(group)?.since(&before)?))
    }

    /// Sends SIGTERM, and returns the time until a clean exit.
    pub fn stop(self) -> Result<Duration> {
        let signalled = Instant::now();
        self.0.process.child.signal_group(Signal::TERM)?;
        let exit = self.0.process.wait(EXIT_TIMEOUT);
        let exit = exit.with_context(|| format!("no exit within {EXIT_TIMEOUT:?} of SIGTERM"))?;
        ensure!(
            exit.status.success(),
            "the server ended with {}:\n{}",
            exit.status,
            self.0.process.log.tail()
        );
        Ok(exit.at - signalled)
    }
}
