//! What became of each request. Nothing is retried, so it shows the losses that a real client hides.

use std::io::{self, BufReader, ErrorKind, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;
use std::{fmt, mem};

use process_rig::http::{self, Response};

use super::PATIENCE;

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A whole response with this status.
    Answered(u16),
    /// Nothing listened, so the request was never sent.
    Refused,
    /// The connection was closed or reset with no response.
    Dropped,
    /// The response stopped before its end.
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
    response: Response,
}

impl Reply {
    fn new(outcome: Outcome) -> Reply {
        Reply { outcome, body: Vec::new(), error: None, response: Response::default() }
    }

    /// The value of a response header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.header(name)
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

/// A keep-alive connection. It reads only when asked to.
#[derive(Debug)]
pub struct Connection(BufReader<TcpStream>);

impl Connection {
    /// Connects. Each read and write then waits for up to [`PATIENCE`].
    pub fn open(address: SocketAddr) -> io::Result<Connection> {
        Ok(Connection(BufReader::new(http::connect(address, PATIENCE)?)))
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
        self.send_raw(&http::get(target))
    }

    /// Sends any text: half a request, say.
    pub fn send_raw(&mut self, text: &str) -> io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    /// Waits for the next reply.
    pub fn receive(&mut self) -> Reply {
        let mut response = match Response::read_head(&mut self.0) {
            Ok(response) => response,
            Err(error) => return Reply::new(Outcome::Dropped).failed(&error),
        };
        let read = response.fill_body(&mut self.0);
        let (outcome, body) = (Outcome::Answered(response.status), mem::take(&mut response.body));
        let reply = Reply { outcome, body, error: None, response };
        match read {
            Ok(()) => reply,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Reply { outcome: Outcome::CutShort, ..reply }
            }
            Err(error) => Reply { outcome: Outcome::CutShort, ..reply }.failed(&error),
        }
    }
}
