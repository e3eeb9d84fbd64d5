//! A raw HTTP client. It never retries, so it shows the losses that a real client would hide.

use std::fmt;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use super::PATIENCE;

const MAX_HEAD_BYTES: u64 = 32 << 10;
const MAX_HEADERS: usize = 32;
const MAX_BODY_BYTES: u64 = 256 << 20;

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A whole response with this status.
    Answered(u16),
    /// Nothing listened, so the request was never sent.
    Refused,
    /// The connection was closed or reset with no response.
    Dropped,
    /// The response stopped before its `Content-Length`.
    CutShort,
    /// The client gave up waiting.
    Unanswered,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Outcome::Answered(status) => write!(f, "got a whole answer, status {status}"),
            Outcome::Refused => f.write_str("was refused a connection"),
            Outcome::Dropped => f.write_str("lost its connection with no answer"),
            Outcome::CutShort => f.write_str("got only part of its answer"),
            Outcome::Unanswered => f.write_str("gave up waiting for an answer"),
        }
    }
}

/// All that came back for a request.
#[derive(Debug)]
pub struct Reply {
    /// How it ended.
    pub outcome: Outcome,
    /// As much of the body as arrived.
    pub body: Vec<u8>,
    /// The system's error, if there was one.
    pub error: Option<ErrorKind>,
    headers: Vec<(String, String)>,
}

impl Reply {
    fn new(outcome: Outcome) -> Reply {
        Reply { outcome, body: Vec::new(), error: None, headers: Vec::new() }
    }

    /// The value of a response header.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The body as text, without the blanks around it.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).trim().to_owned()
    }

    fn failed(mut self, error: &io::Error) -> Reply {
        self.error = Some(error.kind());
        match error.kind() {
            ErrorKind::ConnectionRefused => self.outcome = Outcome::Refused,
            ErrorKind::WouldBlock | ErrorKind::TimedOut => self.outcome = Outcome::Unanswered,
            _ => {}
        }
        self
    }
}

/// One request on a connection of its own.
pub fn get(address: SocketAddr, target: &str) -> Reply {
    match Connection::open(address) {
        Ok(mut connection) => connection.get(target),
        Err(error) => Reply::new(Outcome::Dropped).failed(&error),
    }
}

/// A keep-alive connection. It reads only when asked to, and only bodies with a `Content-Length`.
#[derive(Debug)]
pub struct Connection(BufReader<TcpStream>);

impl Connection {
    /// Connects. Each read and write then waits for up to [`PATIENCE`].
    pub fn open(address: SocketAddr) -> io::Result<Connection> {
        let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Connection(BufReader::new(stream)))
    }

    /// Sets another bound on each read.
    pub fn set_patience(&self, bound: Duration) -> io::Result<()> {
        self.0.get_ref().set_read_timeout(Some(bound))
    }

    /// Sends a GET and waits for its reply.
    pub fn get(&mut self, target: &str) -> Reply {
        match self.send(target) {
            Ok(()) => self.receive(),
            Err(error) => Reply::new(Outcome::Dropped).failed(&error),
        }
    }

    /// Sends a GET without waiting.
    pub fn send(&mut self, target: &str) -> io::Result<()> {
        self.send_raw(&format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
    }

    /// Sends any text: half a request, say.
    pub fn send_raw(&mut self, text: &str) -> io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    /// Waits for the next reply.
    pub fn receive(&mut self) -> Reply {
        let mut reply = Reply::new(Outcome::Dropped);
        match self.read_into(&mut reply) {
            Ok(()) => reply,
            Err(error) => reply.failed(&error),
        }
    }

    fn read_into(&mut self, reply: &mut Reply) -> io::Result<()> {
        let head = self.read_head()?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        response.parse(&head).map_err(io::Error::other)?;
        reply.outcome = Outcome::CutShort;
        reply.headers = (response.headers.iter())
            .map(|header| (header.name.into(), String::from_utf8_lossy(header.value).into()))
            .collect();
        let length = reply.header("content-length").map_or(Ok(0), str::parse::<u64>);
        let length = length.map_err(io::Error::other)?;
        let got = self.0.by_ref().take(length.min(MAX_BODY_BYTES)).read_to_end(&mut reply.body)?;
        if let Some(status) = response.code.filter(|_| got as u64 == length) {
            reply.outcome = Outcome::Answered(status);
        }
        Ok(())
    }

    fn read_head(&mut self) -> io::Result<Vec<u8>> {
        let (mut head, mut input) = (Vec::new(), self.0.by_ref().take(MAX_HEAD_BYTES));
        while !head.ends_with(b"\r\n\r\n") {
            if input.read_until(b'\n', &mut head)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(head)
    }
}
