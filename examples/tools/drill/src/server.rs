//! A server command, run on a free port and in a process group of its own.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
pub use rustix::process::Signal;
use rustix::process::{Pid, WaitId, WaitIdOptions, kill_process_group, waitid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How long [`Server::start`] waits for a first response.
pub const START_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause between attempts to connect, and so the resolution of [`Server::startup_time`].
const PROBE_INTERVAL: Duration = Duration::from_micros(200);
/// How much of the end of a server's output is kept for error messages.
const OUTPUT_BYTES: usize = 4096;

/// The process groups of all live [`Server`]s.
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// A running server. Dropping it kills its whole process group.
#[derive(Debug)]
pub struct Server {
    child: Child,
    address: SocketAddr,
    startup_time: Duration,
    output: Arc<Mutex<Vec<u8>>>,
    ending: Receiver<Exit>,
    exit: Option<Exit>,
}

/// How and when a server ended.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// The status of the command that was started.
    pub status: ExitStatus,
    /// When it had exited, along with every process that shared its output.
    pub at: Instant,
}

impl Server {
    /// Runs `command` with `PORT` set, and waits until it answers `GET /` with any status.
    pub fn start(command: Command) -> Result<Server> {
        Server::start_within(command, "/", START_TIMEOUT)
    }

    /// Like [`Server::start`], with another path and another bound.
    pub fn start_within(command: Command, target: &str, bound: Duration) -> Result<Server> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let started = Instant::now();
        let mut server = Server::spawn(command, address)?;
        server.await_response(target, bound).map_err(|error| match server.output().trim_end() {
            "" => error,
            output => anyhow!("{error:#}. Its output:\n{output}"),
        })?;
        server.startup_time = started.elapsed();
        Ok(server)
    }

    /// The id of the command's process, and of its group.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The time from starting the command to its first response.
    pub fn startup_time(&self) -> Duration {
        self.startup_time
    }

    /// The end of what it has written to stdout and stderr.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned()
    }

    /// Signals the whole group, so that a server is reached behind a shell or a script.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        kill_process_group(Pid::from_child(&self.child), signal).context("cannot signal the server")
    }

    /// Waits for the end. `None` means that it is still running after `bound`.
    pub fn wait(&mut self, bound: Duration) -> Option<Exit> {
        self.exit = self.exit.or_else(|| self.ending.recv_timeout(bound).ok());
        self.exit
    }

    fn spawn(mut command: Command, address: SocketAddr) -> Result<Server> {
        let (reader, writer) = os_pipe::pipe()?;
        command.env("PORT", address.port().to_string()).process_group(0);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        // Locked first, so that an interrupt cannot come between starting and listing.
        let mut groups = GROUPS.lock().unwrap();
        let child =
            command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let pid = Pid::from_child(&child);
        groups.push(pid);

        let output = Arc::new(Mutex::new(Vec::new()));
        let (ended, ending) = mpsc::channel();
        let tail = output.clone();
        thread::spawn(move || {
            // A wrapper may die at the signal. The pipe stays open until the server has gone too.
            keep_tail(reader, &tail);
            exit_status(pid).map(|status| ended.send(Exit { status, at: Instant::now() }))
        });
        Ok(Server { child, address, startup_time: Duration::ZERO, output, ending, exit: None })
    }

    fn await_response(&mut self, target: &str, bound: Duration) -> Result<()> {
        let (address, started) = (self.address, Instant::now());
        while started.elapsed() < bound {
            if let Ok(stream) = TcpStream::connect_timeout(&address, bound) {
                return probe(stream, target, bound).with_context(|| {
                    format!("the server listens but did not answer GET {target}")
                });
            }
            if let Some(exit) = self.wait(PROBE_INTERVAL) {
                bail!("the server ended before it listened ({})", exit.status);
            }
        }
        bail!("nothing listened on {address} within {bound:?}: does the server read PORT?")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.signal(Signal::KILL);
        GROUPS.lock().unwrap().retain(|&group| group != Pid::from_child(&self.child));
        let _ = self.child.wait();
    }
}

/// Makes Ctrl-C, SIGTERM and SIGHUP kill every [`Server`] before they end this process.
///
/// A signal runs no destructors, and the terminal's Ctrl-C does not reach another process group.
pub fn kill_on_interrupt() -> Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    thread::spawn(move || {
        for signal in &mut signals {
            let groups = GROUPS.lock().unwrap();
            for &group in groups.iter() {
                let _ = kill_process_group(group, Signal::KILL);
            }
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

fn probe(mut stream: TcpStream, target: &str, bound: Duration) -> Result<()> {
    let host = stream.peer_addr()?;
    stream.set_read_timeout(Some(bound))?;
    let request = format!("GET {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes())?;
    // Enough to take a short response whole: closing with input unread would send a reset.
    let mut response = BufReader::new(stream);
    let mut start = [0; 5];
    match response.read_exact(&mut start) {
        Ok(()) if &start == b"HTTP/" => Ok(()),
        Ok(()) => bail!("what it sent is not HTTP"),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => bail!("silent for {bound:?}"),
        Err(error) => Err(error).context("it closed the connection"),
    }
}

/// Reads to the end, so that the server never blocks on a full pipe.
fn keep_tail(from: impl Read, tail: &Mutex<Vec<u8>>) {
    let mut from = BufReader::new(from);
    while let Ok(chunk @ [_, ..]) = from.fill_buf() {
        let length = chunk.len();
        let mut tail = tail.lock().unwrap();
        tail.extend_from_slice(chunk);
        let excess = tail.len().saturating_sub(OUTPUT_BYTES);
        tail.drain(..excess);
        from.consume(length);
    }
}

/// Waits without reaping, so that the id is not reused while a [`Server`] can still signal it.
fn exit_status(pid: Pid) -> Option<ExitStatus> {
    let status = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).ok()??;
    let raw = status.exit_status().map(|code| code << 8).or(status.terminating_signal())?;
    Some(ExitStatus::from_raw(raw))
}
