//! Any HTTP server that reads `PORT`, whatever it logs.

use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::{Port, Process};

/// The pause between attempts to connect, and so the resolution of [`Server::startup_time`].
const PROBE_INTERVAL: Duration = Duration::from_micros(200);

/// A server that has answered. Dropping it kills its whole process group.
#[derive(Debug)]
pub struct Server {
    /// The command that was started.
    pub process: Process,
    /// Where it listens.
    pub address: SocketAddr,
    /// The time from starting the command to its first response.
    pub startup_time: Duration,
    _port: Port,
}

impl Server {
    /// Runs `command` with `PORT` set, and waits until it answers `GET target` with any status.
    pub fn start(command: &mut Command, target: &str, bound: Duration) -> io::Result<Server> {
        Server::start_on(Port::reserve()?, command, target, bound)
    }

    /// Like [`start`](Self::start), for a server that must know its address beforehand, as when a
    /// configuration file names it.
    pub fn start_on(
        port: Port,
        command: &mut Command,
        target: &str,
        bound: Duration,
    ) -> io::Result<Server> {
        let (address, began) = (port.address(), Instant::now());
        let process = Process::spawn(command.env("PORT", address.port().to_string()))?;
        connect(&process, address, bound)
            .and_then(|stream| expect_response(stream, target, bound))
            .map_err(|cause| match process.log.tail().trim_end() {
                "" => io::Error::other(cause),
                output => io::Error::other(format!("{cause}. Its output:\n{output}")),
            })?;
        Ok(Server { process, address, startup_time: began.elapsed(), _port: port })
    }
}

fn connect(process: &Process, address: SocketAddr, bound: Duration) -> Result<TcpStream, String> {
    let began = Instant::now();
    while began.elapsed() < bound {
        if let Ok(stream) = TcpStream::connect_timeout(&address, bound) {
            return Ok(stream);
        }
        if let Some(exit) = process.wait(PROBE_INTERVAL) {
            return Err(format!("the server ended before it listened ({})", exit.status));
        }
    }
    Err(format!("nothing listened on {address} within {bound:?}: does the server read PORT?"))
}

fn expect_response(stream: TcpStream, target: &str, bound: Duration) -> Result<(), String> {
    let cause = match start_of_response(stream, target, bound) {
        Ok(start) if &start == b"HTTP/" => return Ok(()),
        Ok(_) => "what it sent is not HTTP".to_owned(),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => format!("silent for {bound:?}"),
        Err(error) => format!("it closed the connection: {error}"),
    };
    Err(format!("the server listens but did not answer GET {target}: {cause}"))
}

fn start_of_response(mut stream: TcpStream, target: &str, bound: Duration) -> io::Result<[u8; 5]> {
    let host = stream.peer_addr()?;
    stream.set_read_timeout(Some(bound))?;
    let request = format!("GET {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes())?;
    let mut start = [0; 5];
    // Buffered, to take a short response whole: closing with input unread would send a reset.
    BufReader::new(stream).read_exact(&mut start)?;
    Ok(start)
}
