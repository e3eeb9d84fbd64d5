//! A blocking HTTP/1.1 client in parts. Its user sends exactly the bytes that it means to, and
//! nothing is retried, so it shows the losses that an ordinary client would hide.

use std::error::Error;
use std::fmt;
use std::io::{self, BufRead, ErrorKind, Read};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

const MAX_HEAD_BYTES: u64 = 1 << 20;
const MAX_BODY_BYTES: u64 = 256 << 20;

/// Connects within `bound`. Each read and write then has the same bound.
pub fn connect(address: SocketAddr, bound: Duration) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&address, bound)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(bound))?;
    stream.set_write_timeout(Some(bound))?;
    Ok(stream)
}

/// The text of a GET.
pub fn get(target: &str) -> String {
    format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

/// The text of a POST.
pub fn post(target: &str, body: &str) -> String {
    post_head(target, body.len()) + body
}

/// The head of a POST whose body has `length` bytes.
pub fn post_head(target: &str, length: usize) -> String {
    format!("POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n")
}

/// A response, or as much of one as has been read.
#[derive(Debug, Default)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// In the order in which they came.
    pub headers: Vec<(String, String)>,
    /// Without the framing of its chunks.
    pub body: Vec<u8>,
    /// As it came, with the blank line.
    pub head: Vec<u8>,
}

/// Why some bytes are not the head of a response.
#[derive(Debug)]
pub enum BadHead {
    /// The parser refused them.
    NotHttp(httparse::Error),
    /// A line has no `\r`, which the parser would forgive.
    BareLineFeed,
}

impl Response {
    /// Parses the head at the start of `input`. `None` means that more of it has yet to come.
    pub fn parse_head(input: &[u8]) -> Result<Option<Response>, BadHead> {
        let lines = input.iter().filter(|&&byte| byte == b'\n').count();
        let mut headers = vec![httparse::EMPTY_HEADER; lines];
        let mut parsed = httparse::Response::new(&mut headers);
        let head = match parsed.parse(input).map_err(BadHead::NotHttp)? {
            httparse::Status::Complete(length) => input[..length].to_vec(),
            httparse::Status::Partial => return Ok(None),
        };
        if head.windows(2).any(|pair| pair[1] == b'\n' && pair[0] != b'\r') {
            return Err(BadHead::BareLineFeed);
        }
        let headers = (parsed.headers.iter())
            .map(|header| (header.name.into(), String::from_utf8_lossy(header.value).into()))
            .collect();
        let status = parsed.code.unwrap_or_default();
        Ok(Some(Response { status, headers, body: Vec::new(), head }))
    }

    /// Reads a head and its body.
    pub fn read(from: &mut impl BufRead) -> io::Result<Response> {
        Response::read_head(from)?.read_body(from)
    }

    /// Reads a head, and nothing after it.
    pub fn read_head(from: &mut impl BufRead) -> io::Result<Response> {
        let parsed = Response::parse_head(&read_to_blank_line(from)?).map_err(io::Error::other)?;
        parsed.ok_or_else(|| io::Error::other("a blank line in place of a status line"))
    }

    /// Reads the body that this head announces. One that is cut short is an error.
    pub fn read_body(mut self, from: &mut impl BufRead) -> io::Result<Response> {
        self.fill_body(from).map(|()| self)
    }

    /// The same, but after an error [`body`](Self::body) has the part that did come.
    pub fn fill_body(&mut self, from: &mut impl BufRead) -> io::Result<()> {
        let from = &mut from.take(MAX_BODY_BYTES);
        if let Some(length) = self.header("content-length") {
            let length = length.parse().map_err(io::Error::other)?;
            read_exactly(from, length, &mut self.body)?;
        } else if self.header("transfer-encoding").is_some() {
            while read_chunk(from, &mut self.body)? > 0 {}
        } else if !matches!(self.status, ..200 | 204 | 304) {
            from.read_to_end(&mut self.body)?;
            if from.limit() == 0 {
                return Err(io::Error::other("the body does not end"));
            }
        }
        Ok(())
    }

    /// The value of the first header with this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The body. It panics unless that is UTF-8.
    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).expect("a UTF-8 body")
    }

    /// Whether it says `Connection: close`, in those very letters.
    pub fn closes(&self) -> bool {
        self.header("connection") == Some("close")
    }
}

/// The bytes of a head, a request's or a response's.
pub fn read_to_blank_line(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut from) = (Vec::new(), from.take(MAX_HEAD_BYTES));
    loop {
        let start = head.len();
        from.read_until(b'\n', &mut head)?;
        match head[start..] {
            [b'\r', b'\n'] | [b'\n'] => return Ok(head),
            [] => return Err(ErrorKind::UnexpectedEof.into()),
            _ => {}
        }
    }
}

/// Adds one chunk to `body`, and returns its size, which is 0 for the last.
pub fn read_chunk(from: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<u64> {
    let size = u64::from_str_radix(&read_line(from)?, 16).map_err(io::Error::other)?;
    read_exactly(from, size, body)?;
    read_line(from).map(|_| size)
}

fn read_exactly(from: &mut impl BufRead, length: u64, into: &mut Vec<u8>) -> io::Result<()> {
    let read = from.take(length).read_to_end(into)?;
    if read as u64 == length { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
}

fn read_line(from: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    from.take(MAX_HEAD_BYTES).read_line(&mut line)?;
    line.strip_suffix("\r\n").map(String::from).ok_or(ErrorKind::UnexpectedEof.into())
}

impl fmt::Display for BadHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            BadHead::NotHttp(error) => write!(f, "not an HTTP response ({error})"),
            BadHead::BareLineFeed => f.write_str(r"a line of its head ends with \n alone"),
        }
    }
}

impl Error for BadHead {}
