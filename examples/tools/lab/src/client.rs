//! A client that sends exactly the bytes it is given, and says in plain words what came back.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use process_rig::http::{self, BadHead, Response};
use socket2::{Domain, Socket, Type};

use crate::check::{Failure, Verdict};
use crate::deadline::Deadline;
use crate::server::Server;
use crate::symptom::Symptom;

const MAX_HEAD_BYTES: usize = 16 * 1024;
/// How much of a message a failure quotes.
const QUOTED_BYTES: usize = 200;
/// Fixed, so that the kernel cannot grow it until it holds the whole of a large response.
const RECEIVE_BUFFER_BYTES: usize = 128 * 1024;
/// On loopback a connection is made or refused at once. Only a dropped SYN takes longer.
pub const CONNECT_TIME: Duration = Duration::from_millis(500);

/// The bytes of a request.
pub struct Request(Vec<u8>);

pub fn get(target: &str) -> Request {
    Request(http::get(target).into_bytes())
}

pub fn echo(body: &[u8]) -> Request {
    Request([echo_head(body.len()).as_bytes(), body].concat())
}

pub fn echo_head(length: usize) -> String {
    http::post_head("/echo", length)
}

/// More than the kernel's buffers take at once, and with a pattern that shows a misplaced piece.
pub fn large_body() -> Vec<u8> {
    let mut body = b"abcdefghijklmnopqrstuvwxyz012".repeat(300_000);
    body.truncate(8 * 1024 * 1024);
    body
}

impl Request {
    /// Adds `Connection: close`.
    pub fn last(mut self) -> Request {
        let second_line = self.0.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        self.0.splice(second_line..second_line, *b"Connection: close\r\n");
        self
    }
}

impl AsRef<[u8]> for Request {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub struct Head {
    status: u16,
    body_length: usize,
    /// Whether it says `Connection: close`.
    pub is_last: bool,
}

pub struct Client {
    stream: TcpStream,
    /// When it began to connect.
    pub began: Instant,
    patience: Duration,
    /// The server's processes.
    owners: Vec<i32>,
    sent: Vec<u8>,
    input: Vec<u8>,
}

impl Client {
    pub fn connect(server: &Server, bound: Duration) -> io::Result<Client> {
        Client::open(server, bound, |_| Ok(()))
    }

    /// `None` means that it was refused or ignored. Either way nothing was sent, so nothing is lost.
    pub fn try_to_connect(server: &Server) -> Verdict<Option<Client>> {
        unless_turned_away(Client::connect(server, CONNECT_TIME))
    }

    /// Tries as a distant client does: the client's side is done, but the last packet of the
    /// handshake has yet to reach the server. Linux holds it back until we send, or for 200 ms.
    pub fn connect_from_afar(server: &Server) -> Verdict<Option<Client>> {
        unless_turned_away(Client::open(server, CONNECT_TIME, |it| it.set_tcp_quickack(false)))
    }

    fn open(
        server: &Server,
        bound: Duration,
        prepare: fn(&Socket) -> io::Result<()>,
    ) -> io::Result<Client> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_tcp_nodelay(true)?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
        prepare(&socket)?;
        let (began, patience) = (Instant::now(), server.patience);
        socket.connect_timeout(&server.address.into(), bound)?;
        let (owners, sent, input) = (server.owners.clone(), Vec::new(), Vec::new());
        Ok(Client { stream: socket.into(), began, patience, owners, sent, input })
    }

    /// A server may answer and close before it has read everything. So a broken connection is left
    /// for the next read to report, after whatever did come.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> Verdict<&mut Client> {
        let (mut rest, deadline) = (bytes.as_ref(), self.deadline());
        self.sent.extend_from_slice(rest);
        while !rest.is_empty() {
            let Some(time) = deadline.left() else {
                let came = format!("{} bytes unread after {:?}", rest.len(), self.patience);
                return Err(self.failure("the server reads the whole request", came));
            };
            match self.stream.set_write_timeout(Some(time)).and_then(|()| self.stream.write(rest)) {
                Ok(count) => rest = &rest[count..],
                Err(error) if is_not_yet(&error) => {}
                Err(_) => break,
            }
        }
        Ok(self)
    }

    pub fn expect_hello(&mut self) -> Verdict<Head> {
        self.expect_ok(b"hello\n")
    }

    pub fn expect_ok(&mut self, body: &[u8]) -> Verdict<Head> {
        let head = self.expect_head(200)?;
        self.expect_body(&head, body)?;
        Ok(head)
    }

    /// A whole response, with any body.
    pub fn expect_status(&mut self, status: u16) -> Verdict {
        let head = self.expect_head(status)?;
        self.read_body(&head).map(drop).map_err(|failure| failure.showing(Symptom::BadLength))
    }

    pub fn expect_head(&mut self, status: u16) -> Verdict<Head> {
        let (expected, deadline) = (format!("a response with status {status}"), self.deadline());
        let (head, length) = loop {
            let (symptom, fault) = match parse_head(&self.input) {
                Ok(Some(found)) => break found,
                Ok(None) => match self.read_more(&deadline) {
                    Ok(()) => continue,
                    Err(end) if self.input.is_empty() => {
                        return Err(self.no_response(expected, &end));
                    }
                    Err(end) => {
                        let end = self.describe(&end);
                        (Symptom::BadHead, format!("no blank line to end it, then {end}"))
                    }
                },
                Err(fault) => fault,
            };
            let came = format!("{}: {fault}", quote(&self.input));
            return Err(self.failure(expected, came).showing(symptom));
        };
        if head.status != status {
            let mut failure = self.failure(expected, quote(&self.input));
            failure.symptom = (status == 200 && head.status == 404).then_some(Symptom::NoRoute);
            return Err(failure);
        }
        self.input.drain(..length);
        Ok(head)
    }

    pub fn expect_body(&mut self, head: &Head, expected: &[u8]) -> Verdict {
        let wanted = format!("the body {}", quote(expected));
        if head.body_length != expected.len() {
            let wanted = format!("Content-Length: {}, and {wanted}", expected.len());
            let came = format!("Content-Length: {}, and {}", head.body_length, quote(&self.input));
            return Err(self.failure(wanted, came));
        }
        let body = self.read_body(head)?;
        if body == expected {
            return Ok(());
        }
        let right = body.iter().zip(expected).take_while(|(came, expected)| came == expected);
        Err(self.failure(wanted, format!("{}, wrong from byte {}", quote(&body), right.count())))
    }

    fn read_body(&mut self, head: &Head) -> Verdict<Vec<u8>> {
        let deadline = self.deadline();
        while self.input.len() < head.body_length {
            if let Err(end) = self.read_more(&deadline) {
                let came = format!("{} bytes, then {}", self.input.len(), self.describe(&end));
                return Err(self.failure(format!("a body of {} bytes", head.body_length), came));
            }
        }
        Ok(self.input.drain(..head.body_length).collect())
    }

    /// The server closes the connection, with nothing more to say.
    pub fn expect_close(&mut self) -> Verdict {
        let read = if self.input.is_empty() { self.read_more(&self.deadline()) } else { Ok(()) };
        let came = match read {
            Ok(()) => format!("more bytes: {}", quote(&self.input)),
            Err(end) if end.kind() == ErrorKind::WouldBlock => {
                format!("it was still open {:?} later", self.patience)
            }
            Err(_) => return Ok(()),
        };
        Err(self.failure("the server closes the connection", came))
    }

    /// A reset that comes just after the last byte has destroyed nothing, but only by luck.
    pub fn expect_no_reset(&mut self) -> Verdict {
        match self.read_more(&self.deadline()) {
            Err(end) if end.kind() == ErrorKind::ConnectionReset => {
                Err(self.failure("an orderly close after the body", self.describe(&end)))
            }
            _ => Ok(()),
        }
    }

    /// Whether the server sends something, or closes, within `time`.
    pub fn hears_within(&mut self, time: Duration) -> bool {
        let peeked =
            self.stream.set_read_timeout(Some(time)).and_then(|()| self.stream.peek(&mut [0]));
        !peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    pub fn failure(&self, expected: impl Into<String>, came: impl Into<String>) -> Box<Failure> {
        let sent = if self.sent.is_empty() { String::new() } else { quote(&self.sent) };
        Box::new(Failure { sent, ..*Failure::new(expected, came) })
    }

    fn no_response(&self, expected: String, end: &io::Error) -> Box<Failure> {
        let mut failure = self.failure(expected, self.describe(end));
        failure.symptom = (end.kind() == ErrorKind::WouldBlock).then_some(Symptom::Silence);
        failure
    }

    fn read_more(&mut self, deadline: &Deadline) -> io::Result<()> {
        let mut buffer = [0; 64 * 1024];
        loop {
            self.stream.set_read_timeout(Some(deadline.left().ok_or(ErrorKind::WouldBlock)?))?;
            match self.stream.read(&mut buffer) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => {
                    self.input.extend_from_slice(&buffer[..count]);
                    return Ok(());
                }
                Err(error) if is_not_yet(&error) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The patience is for a whole message, so a server that trickles cannot hold the grader.
    fn deadline(&self) -> Deadline {
        Deadline::new(self.patience, &self.owners)
    }

    fn describe(&self, end: &io::Error) -> String {
        match end.kind() {
            ErrorKind::WouldBlock => format!("silence for {:?}", self.patience),
            ErrorKind::UnexpectedEof => "the connection was closed".to_owned(),
            ErrorKind::ConnectionReset => "the connection was reset".to_owned(),
            _ => end.to_string(),
        }
    }
}

fn is_not_yet(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock)
}

fn unless_turned_away(connected: io::Result<Client>) -> Verdict<Option<Client>> {
    match connected {
        Ok(client) => Ok(Some(client)),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(None),
        Err(error) if error.kind() == ErrorKind::TimedOut => Ok(None),
        Err(error) => Err(Failure::new("a connection, or a refusal", error.to_string())),
    }
}

/// The head and its length, once it is whole.
fn parse_head(input: &[u8]) -> Result<Option<(Head, usize)>, (Symptom, String)> {
    /// Twice the largest that a check asks for.
    const MAX_BODY_BYTES: usize = 16 * 1024 * 1024;
    let response = match Response::parse_head(input) {
        Ok(Some(response)) => response,
        Ok(None) if input.len() <= MAX_HEAD_BYTES => return Ok(None),
        Ok(None) => return Err((Symptom::BadHead, "its head does not end".to_owned())),
        Err(fault @ BadHead::NotHttp(_)) => return Err((Symptom::BadHead, fault.to_string())),
        Err(fault @ BadHead::BareLineFeed) => {
            return Err((Symptom::BareLineFeed, fault.to_string()));
        }
    };
    let bad_length = |fault: &str| (Symptom::BadLength, fault.to_owned());
    let body_length = response.header("content-length");
    let body_length = body_length.ok_or_else(|| bad_length("it has no Content-Length header"))?;
    let body_length = body_length.parse().ok().filter(|&length| length <= MAX_BODY_BYTES);
    let head = Head {
        status: response.status,
        body_length: body_length
            .ok_or_else(|| bad_length("its Content-Length is not the size of a body"))?,
        is_last: response
            .header("connection")
            .is_some_and(|it| it.to_lowercase().contains("close")),
    };
    Ok(Some((head, response.head.len())))
}

/// With line ends and control characters made visible.
fn quote(bytes: &[u8]) -> String {
    match bytes.get(..QUOTED_BYTES) {
        Some(start) => format!("\"{}\"... ({} bytes)", start.escape_ascii(), bytes.len()),
        None => format!("\"{}\"", bytes.escape_ascii()),
    }
}
