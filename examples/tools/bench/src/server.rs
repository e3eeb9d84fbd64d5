//! Starting a server on cores of its own, and watching what it uses.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use process_rig::{Port, Process, Server, Signal};
use rustix::net::{listen, sockopt};

use crate::client::Client;
use crate::contender::{Contender, Edition};
use crate::peers::{Job, Mode, Peer};
use crate::procfs;
use crate::programs::{CHECKOUT, FLOOR};
use crate::rig::{Cores, Rig};
use crate::tls::Tls;
use crate::tools::{NODE, search_path};
use crate::workload::{CONNECTIONS, Workload};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long [`Running::repeat`] goes on.
const TIMED_RUN: Duration = Duration::from_millis(500);
/// What lastcall and the twins log when they are ready.
const READY: &str = "listening on";
const BACKLOG: i32 = 4096;
/// Passes its input on as systemd passes a listener.
const ACTIVATE: &str = r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" 3<&0 </dev/null"#;

/// A server that is about to start, with its default settings unless told otherwise.
#[derive(Debug)]
pub struct Launch<'a> {
    pub rig: &'a Rig,
    contender: Contender,
    edition: Edition,
    cores: Cores,
    settings: Vec<(&'static str, String)>,
    wrapper: Vec<String>,
}

impl<'a> Launch<'a> {
    pub fn new(rig: &'a Rig, contender: Contender) -> Launch<'a> {
        let (settings, wrapper) = (Vec::new(), Vec::new());
        Launch { rig, contender, edition: Edition::Usual, cores: Cores::One, settings, wrapper }
    }

    pub fn env(mut self, name: &'static str, value: impl ToString) -> Self {
        self.settings.push((name, value.to_string()));
        self
    }

    /// Turns on hyper's `pipeline_flush`, which is slower for large bodies. The others ignore this.
    pub fn for_pipelining(self) -> Self {
        self.env("PIPELINE_FLUSH", 1)
    }

    pub fn edition(self, edition: Edition) -> Self {
        Launch { edition, ..self }
    }

    /// With so many routes besides its usual ones.
    pub fn with_routes(self, count: usize) -> Self {
        self.edition(Edition::App).env("ROUTES", count)
    }

    /// Runs the server under a tool that takes it as its last argument.
    pub fn under(self, tool: &[&str]) -> Self {
        Launch { wrapper: tool.iter().map(|&word| word.to_owned()).collect(), ..self }
    }

    /// Returns once the server has answered a request.
    pub fn start(&self) -> Result<Running> {
        if self.contender == Contender::Node {
            let script = Path::new(CHECKOUT).join("examples/tools/contenders/server.mjs");
            return self.probe(self.command().arg(NODE.program).arg(script));
        }
        let server = self.start_file(&self.file()?)?;
        if self.contender == Contender::TinyHttp {
            start_threads(server.address)?;
        }
        Ok(server)
    }

    /// Like [`start`](Self::start), with another build of the server.
    pub fn start_file(&self, file: &Path) -> Result<Running> {
        self.probe(self.command().arg(file))
    }

    /// Like [`start`](Self::start), serving the files of [`Rig::site`].
    pub fn start_on_site(self, mode: Mode) -> Result<Running> {
        let Some(peer) = self.contender.peer() else {
            let root = self.rig.site()?.root();
            let launch = self.env("LASTCALL_ROOT", root.display());
            return launch.env("LASTCALL_SENDFILE", u8::from(mode == Mode::Sendfile)).start();
        };
        self.start_peer(peer, Job::Serve(self.rig.site()?.root(), mode))
    }

    /// Like [`start`](Self::start), in front of the floor. That runs on the load's core, and in a
    /// process group of its own, so nothing that it uses is counted.
    pub fn start_as_proxy(self) -> Result<Running> {
        let mut floor = self.rig.load_cores(Cores::One).command();
        floor.arg(self.rig.path_of(FLOOR));
        let Some(peer) = self.contender.peer() else {
            let mut run = self.command();
            run.arg(self.file()?).args(["run", "--"]);
            return self.probe(run.arg(floor.get_program()).args(floor.get_args()));
        };
        let upstream =
            Server::start(floor.env_clear().env("PATH", search_path()), "/", START_TIMEOUT)?;
        let proxy = self.start_peer(peer, Job::ForwardTo(upstream.address.port()))?;
        Ok(Running { _upstream: Some(upstream), ..proxy })
    }

    fn start_peer(&self, peer: Peer, job: Job) -> Result<Running> {
        let (port, mut command) = (Port::reserve()?, self.command());
        peer.configure(&mut command, self.rig, port.number(), job)?;
        let server = Server::start_on(port, &mut command, "/", START_TIMEOUT)?;
        Ok(self.running(vec![server.process], server.address))
    }

    pub fn start_with_tls(self, tls: &Tls) -> Result<Running> {
        let launch = self.edition(Edition::Extended).env("TLS_CERT", tls.certificate.display());
        launch.env("TLS_KEY", tls.key.display()).start_unprobed()
    }

    /// For a server that speaks no plain HTTP. Returns once it says that it listens.
    pub fn start_unprobed(self) -> Result<Running> {
        let port = Port::reserve()?;
        let address = port.address();
        let launch = self.env("PORT", address.port());
        let process = Process::spawn(launch.command().arg(launch.file()?))?;
        process.log.wait_for(READY, START_TIMEOUT)?;
        Ok(launch.running(vec![process], address))
    }

    /// lastcall as two processes that share a listener, and a twin as two threads.
    pub fn start_on_two_cores(self) -> Result<Running> {
        let launch = Launch { cores: Cores::Two, ..self.edition(Edition::Extended) };
        if launch.contender != Contender::Lastcall {
            return launch.env("THREADS", 2).start();
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        sockopt::set_tcp_nodelay(&listener, true)?;
        listen(&listener, BACKLOG)?;
        let activate = || -> Result<Process> {
            let mut command = launch.command();
            command.args(["sh", "-c", ACTIVATE]).arg(launch.file()?);
            let input = OwnedFd::from(listener.try_clone()?);
            let process = Process::spawn_with(&mut command, input.into(), |_| {})?;
            process.log.wait_for(READY, START_TIMEOUT)?;
            Ok(process)
        };
        Ok(launch.running(vec![activate()?, activate()?], listener.local_addr()?))
    }

    fn file(&self) -> Result<PathBuf> {
        let program = self.contender.program(self.edition).context("it is not built here")?;
        Ok(self.rig.path_of(program))
    }

    /// It lacks only the program.
    fn command(&self) -> Command {
        let mut command = self.rig.server_cores(self.cores).command();
        // Settings are environment variables, so none may come in from the user's shell.
        command.env_clear().env("PATH", search_path()).envs(self.settings.iter().cloned());
        command.args(&self.wrapper);
        command
    }

    fn probe(&self, command: &mut Command) -> Result<Running> {
        let Server { process, address, startup_time, .. } =
            Server::start(command, "/", START_TIMEOUT)?;
        Ok(Running { startup_time: Some(startup_time), ..self.running(vec![process], address) })
    }

    fn running(&self, processes: Vec<Process>, address: SocketAddr) -> Running {
        let Launch { contender, cores, .. } = *self;
        Running { contender, cores, address, startup_time: None, processes, _upstream: None }
    }
}

/// While tiny_http has one idle thread it starts no other, so it leaves most of a burst of new
/// connections unread. Connections that come one by one leave it enough threads for two bursts.
fn start_threads(address: SocketAddr) -> Result<()> {
    let mut clients = Vec::new();
    for _ in 0..2 * CONNECTIONS {
        let mut client = Client::connect(address)?;
        client.exchange(&Workload::plain())?;
        clients.push(client);
    }
    Ok(())
}

/// What some requests cost.
#[derive(Debug)]
pub struct Cost {
    pub per_second: f64,
    pub cpu_micros: f64,
}

impl Cost {
    pub fn of(requests: f64, elapsed: Duration, cpu: Duration) -> Cost {
        Cost {
            per_second: requests / elapsed.as_secs_f64(),
            cpu_micros: cpu.as_secs_f64() * 1e6 / requests,
        }
    }
}

/// A server that answers. Dropping it kills it.
#[derive(Debug)]
pub struct Running {
    pub contender: Contender,
    pub cores: Cores,
    pub address: SocketAddr,
    /// Until its first response, if it was started by [`Launch::start`].
    pub startup_time: Option<Duration>,
    processes: Vec<Process>,
    /// What it forwards to, unless it has started that itself.
    _upstream: Option<Server>,
}

impl Running {
    /// Makes one request on a new connection and checks the answer. Returns the response's size.
    pub fn exchange(&self, workload: &Workload) -> Result<u64> {
        Client::connect(self.address)?.exchange(workload)
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        self.groups().map(|pid| procfs::memory(pid, "Rss")).sum()
    }

    /// Of its largest process. A sum would count twice the pages that a worker shares with its parent.
    pub fn largest_resident_bytes(&self) -> Result<u64> {
        let members = self.groups().map(procfs::members_of).collect::<Result<Vec<_>>>()?.concat();
        members.into_iter().try_fold(0, |most, pid| Ok(procfs::memory(pid, "Rss")?.max(most)))
    }

    /// Without the program's own pages, whose number differs from one start to the next.
    pub fn data_bytes(&self) -> Result<u64> {
        self.groups().map(|pid| procfs::memory(pid, "Anonymous")).sum()
    }

    /// What `load` returns, and the CPU time that all the server's processes used meanwhile.
    pub fn cpu_during<T>(&self, load: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let before: Vec<_> = self.groups().map(procfs::cpu_time_of_group).collect::<Result<_>>()?;
        let outcome = load()?;
        let used = |(group, before)| procfs::cpu_time_of_group(group)?.since(before);
        Ok((outcome, self.groups().zip(&before).map(used).sum::<Result<_>>()?))
    }

    /// The busiest process's part of all the CPU time so far. `None` if there is only one.
    pub fn busiest_share(&self) -> Result<Option<f64>> {
        let used = |group| Ok(procfs::cpu_time_of_group(group)?.total().as_secs_f64());
        let times: Vec<f64> = self.groups().map(used).collect::<Result<_>>()?;
        let most = times.iter().copied().fold(0.0, f64::max);
        Ok((times.len() > 1).then(|| most / times.iter().sum::<f64>()))
    }

    /// Runs `step`, which makes so many requests, once to warm up and then for a fixed time.
    pub fn repeat(&self, requests: u64, mut step: impl FnMut() -> Result<()>) -> Result<Cost> {
        step()?;
        let ((steps, elapsed), cpu) = self.cpu_during(|| {
            let (began, mut steps) = (Instant::now(), 0);
            while began.elapsed() < TIMED_RUN {
                step()?;
                steps += 1;
            }
            Ok((steps, began.elapsed()))
        })?;
        Ok(Cost::of((steps * requests) as f64, elapsed, cpu))
    }

    /// Sends SIGTERM, and returns the time until a clean exit.
    pub fn stop(self) -> Result<Duration> {
        let signalled = Instant::now();
        self.processes.iter().try_for_each(|process| process.child.signal_group(Signal::TERM))?;
        let mut ended = signalled;
        for process in &self.processes {
            let exit = process.wait(EXIT_TIMEOUT);
            let exit = exit.with_context(|| format!("no exit {EXIT_TIMEOUT:?} after SIGTERM"))?;
            let (status, log) = (exit.status, process.log.tail());
            ensure!(status.success(), "the server ended with {status}:\n{log}");
            ended = ended.max(exit.at);
        }
        Ok(ended - signalled)
    }

    /// Each process leads a group of its own.
    fn groups(&self) -> impl Iterator<Item = u32> {
        self.processes.iter().map(|process| process.child.id())
    }
}
