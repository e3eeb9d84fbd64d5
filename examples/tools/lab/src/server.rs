//! The student's server: starting it, signalling it, and seeing how it ends.

use std::cell::Cell;
use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use process_rig::{Port, Process, Signal};

use crate::check::{Failure, GLANCE, Verdict, watch};
use crate::client::{CONNECT_TIME, Client, get};
use crate::deadline::Deadline;
use crate::language::Language;
use crate::processes::{self, Family};
use crate::symptom::Symptom;
use crate::threads::Threads;

/// Long enough never to fire, unless a check says otherwise.
pub const NEVER_MS: u64 = 60_000;
const USUAL_SETTINGS: [(&str, u64); 5] = [
    ("HEADERS_TIMEOUT_MS", NEVER_MS),
    ("REQUEST_TIMEOUT_MS", NEVER_MS),
    ("KEEP_ALIVE_TIMEOUT_MS", NEVER_MS),
    ("SHUTDOWN_TIMEOUT_MS", NEVER_MS),
    ("IDLE_GRACE_MS", 100),
];
/// For a server that has just failed to finish dying, and to say why.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// After this, the student is told what the grader is waiting for.
const SLOW_START: Duration = Duration::from_secs(2);

pub struct Launcher {
    pub script: String,
    pub dir: PathBuf,
    pub patience: Duration,
    pub start_time: Duration,
    pub family: Family,
}

/// A server that listens. Dropping it kills all that its command started.
pub struct Server {
    pub address: SocketAddr,
    pub patience: Duration,
    process: Process,
    _port: Port,
    family: Family,
    /// The processes that hold the port. Signals go to them, and not to a wrapper around them,
    /// which therefore lives to pass the exit code on.
    pub owners: Vec<i32>,
    language: Option<Language>,
    /// The SIGTERM or SIGINT that it was sent, if any.
    stop_signal: Cell<Option<Signal>>,
}

impl Launcher {
    pub fn start(&self, settings: &[(&str, u64)]) -> Verdict<Server> {
        let mut server = self
            .spawn(settings)
            .map_err(|error| Failure::new("the command starts", error.to_string()))?;
        match server.await_listener(self.start_time) {
            Ok(()) => Ok(server),
            Err(came) => {
                let expected = format!("a listener on {}, the port in PORT", server.address);
                let failure = Failure::new(expected, came);
                Err(Box::new(Failure { output: server.process.log.tail(), ..*failure }))
            }
        }
    }

    fn spawn(&self, settings: &[(&str, u64)]) -> io::Result<Server> {
        let _port = Port::reserve()?;
        let address = _port.address();
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(&self.script).current_dir(&self.dir);
        shell.env("PORT", address.port().to_string());
        // Into a pipe, Python would keep back what the student prints.
        shell.env("PYTHONUNBUFFERED", "1");
        shell.envs(USUAL_SETTINGS.iter().chain(settings).map(|(name, ms)| (name, ms.to_string())));
        let _starting = self.family.hold_interrupts();
        let (process, family) = (Process::spawn(&mut shell)?, self.family.clone());
        Ok(Server {
            address,
            patience: self.patience,
            process,
            family,
            owners: Vec::new(),
            language: None,
            stop_signal: Cell::new(None),
            _port,
        })
    }
}

impl Server {
    /// Looks in /proc rather than connecting, so the server's first client is the check's own.
    fn await_listener(&mut self, bound: Duration) -> Result<(), String> {
        let mut elsewhere_since = None;
        let mut notice_at = Some(Instant::now() + SLOW_START);
        let found = watch(self.deadline(bound), || {
            if notice_at.take_if(|at| *at <= Instant::now()).is_some() {
                let _ = writeln!(io::stderr(), "  (waiting for your server to compile and listen)");
            }
            let listeners = self.family.listeners();
            let here = listeners.iter().filter(|&&(_, address)| self.is_reached_at(address));
            self.owners = here.map(|&(id, _)| id).collect();
            if let Some(&owner) = self.owners.first() {
                self.language = Language::of(owner);
                return Some(Ok(()));
            }
            if let Some((_, address)) = listeners.first() {
                // It may be a debugger's port, with the right one still to come.
                let waited = elsewhere_since.get_or_insert_with(Instant::now).elapsed();
                return (waited >= self.patience).then(|| Err(format!("one on {address}")));
            }
            let exit = self.process.wait(Duration::ZERO)?;
            Some(Err(format!("none: the command ended with {}", describe(exit.status))))
        });
        found.unwrap_or_else(|| Err(format!("none within {bound:?}")))
    }

    fn is_reached_at(&self, listener: SocketAddr) -> bool {
        let host = listener.ip().to_canonical();
        listener.port() == self.address.port()
            && (host.is_unspecified() || host == self.address.ip())
    }

    pub fn deadline(&self, bound: Duration) -> Deadline {
        Deadline::new(bound, &self.owners)
    }

    pub fn connect(&self) -> Verdict<Client> {
        Client::connect(self, self.patience).map_err(|error| match error.kind() {
            ErrorKind::ConnectionRefused => Failure::new("a connection", "it was refused"),
            ErrorKind::TimedOut => {
                let came = format!("neither that nor a refusal in {:?}", self.patience);
                Failure::new("a connection", came).showing(Symptom::FullQueue)
            }
            _ => Failure::new("a connection", error.to_string()),
        })
    }

    /// One request on a connection of its own. When it has been answered, the server has also had
    /// the chance to see all that was sent before, which spares the checks a sleep.
    pub fn round_trip(&self) -> Verdict {
        self.connect()?.send(get("/").last())?.expect_hello().map(drop)
    }

    pub fn signal(&self, signal: Signal) {
        if signal == Signal::TERM || signal == Signal::INT {
            self.stop_signal.set(Some(signal));
        }
        processes::signal(&self.owners, signal);
    }

    /// Does `work` while the server is stopped, so that all of it piles up in the kernel.
    pub fn while_frozen<T>(&self, work: impl FnOnce() -> Verdict<T>) -> Verdict<T> {
        self.signal(Signal::STOP);
        watch(self.deadline(self.patience), || self.threads().are_all(&['T', 't']).then_some(()))
            .ok_or_else(|| Failure::new("SIGSTOP stops the server", "it ran on"))?;
        let result = work();
        self.signal(Signal::CONT);
        result
    }

    /// Those of the processes that hold the port.
    pub fn threads(&self) -> Threads {
        Threads::of(&self.owners)
    }

    /// In all its processes, so that a fork for each client counts too.
    pub fn all_threads(&self) -> Threads {
        Threads::of(&self.family.members())
    }

    /// Whether it has a listener, even one that refuses newcomers.
    pub fn is_listening(&self) -> bool {
        self.family.listeners().iter().any(|&(_, address)| self.is_reached_at(address))
    }

    pub fn has_ended(&self) -> bool {
        self.threads().is_empty()
    }

    /// Waits until a new connection is refused, which also shows that a signal has been seen. To be
    /// ignored is not enough: a listener that is merely left alone does that, once its queue is full.
    pub fn expect_refusal(&self) -> Verdict {
        let is_refusal = |error: &io::Error| error.kind() == ErrorKind::ConnectionRefused;
        watch(self.deadline(self.patience), || {
            Client::connect(self, CONNECT_TIME).err().filter(is_refusal).map(drop)
        })
        .ok_or_else(|| self.still_accepting())
    }

    pub fn still_accepting(&self) -> Box<Failure> {
        let came = format!("the listener was still open {:?} later", self.patience);
        Failure::new("new connections are refused after the signal", came)
    }

    pub fn expect_exit(&self, code: i32) -> Verdict {
        self.expect_exit_after(Duration::ZERO, code)
    }

    /// The patience begins when `delay` is over.
    pub fn expect_exit_after(&self, delay: Duration, code: i32) -> Verdict {
        let bound = delay + self.patience;
        let came = match watch(self.deadline(bound), || self.process.wait(GLANCE)) {
            Some(exit) if exit.status.code() == Some(code) => return Ok(()),
            Some(exit) => describe(exit.status),
            None => format!("it was still running {bound:?} later"),
        };
        Err(Failure::new(format!("the server ends with exit code {code}"), came))
    }

    /// A reset or a refusal often means a crash, so this adds how the server ended, if it has.
    pub fn add_evidence(&self, mut failure: Box<Failure>) -> Box<Failure> {
        let failed_at = Instant::now();
        // On a busy machine, dying takes a while.
        let _ = self.expect_rest();
        let time = if self.has_ended() { self.patience } else { LAST_WORDS };
        if let Some(exit) = self.process.wait(time) {
            let ending = describe(exit.status);
            if ending != failure.came {
                let when = if exit.at > failed_at {
                    "a moment later the server"
                } else {
                    "the server had"
                };
                failure.came += &format!("; {when} ended with {ending}");
            }
            if self.is_crash(exit.status) {
                failure.symptom = Some(Symptom::Crash);
            }
        }
        failure.language = self.language;
        failure.output = self.process.log.tail();
        failure
    }

    /// After a signal, the codes 0 and 1 and death by that signal are what the checks are about.
    fn is_crash(&self, status: ExitStatus) -> bool {
        self.stop_signal.get().is_none_or(|signal| {
            !matches!(status.code(), Some(0 | 1)) && killer(status) != Some(signal)
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.family.kill();
    }
}

fn killer(status: ExitStatus) -> Option<Signal> {
    match status.code() {
        // This is how a shell reports a command that a signal has killed.
        Some(code @ 129..160) => Some(Signal(code - 128)),
        _ => status.signal().map(Signal),
    }
}

fn describe(status: ExitStatus) -> String {
    match (killer(status), status.code()) {
        (Some(signal), Some(code)) => format!("death by {signal} (code {code})"),
        (Some(signal), None) => format!("death by {signal}"),
        (None, code) => format!("exit code {}", code.unwrap_or_default()),
    }
}
