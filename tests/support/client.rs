//! A blocking HTTP client that sends exactly the bytes it is given, and never retries.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use super::{PATIENCE, uninterrupted};

pub fn get(target: &str) -> String {
    format!("GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

pub fn post(target: &str, body: &str) -> String {
    let length = body.len();
    format!("POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{body}")
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn read_head(from: &mut impl BufRead) -> io::Result<Response> {
        let status = read_line(from)?.split(' ').nth(1).and_then(|code| code.parse().ok());
        let status = status.ok_or(io::Error::other("not a status line"))?;
        let mut headers = Vec::new();
        while let Some((name, value)) = read_line(from)?.split_once(':') {
            headers.push((name.to_owned(), value.trim().to_owned()));
        }
        Ok(Response { status, headers, body: Vec::new() })
    }

    pub fn read_body(mut self, from: &mut impl BufRead) -> io::Result<Response> {
        if let Some(length) = self.header("content-length") {
            self.body = vec![0; length.parse().map_err(io::Error::other)?];
            from.read_exact(&mut self.body)?;
        } else if self.header("transfer-encoding").is_some() {
            while read_chunk(from, &mut self.body)? > 0 {}
        } else if !matches!(self.status, ..200 | 204 | 304) {
            from.read_to_end(&mut self.body)?;
        }
        Ok(self)
    }

    pub fn read(from: &mut impl BufRead) -> io::Result<Response> {
        Response::read_head(from)?.read_body(from)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).expect("a UTF-8 body")
    }

    pub fn closes(&self) -> bool {
        self.header("connection") == Some("close")
    }
}

fn read_line(from: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    from.read_line(&mut line)?;
    line.strip_suffix("\r\n").map(String::from).ok_or(io::ErrorKind::UnexpectedEof.into())
}

pub fn read_chunk(from: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<u64> {
    let size = u64::from_str_radix(&read_line(from)?, 16).map_err(io::Error::other)?;
    from.take(size).read_to_end(body)?;
    read_line(from).map(|_| size)
}

pub struct Client {
    pub stream: BufReader<TcpStream>,
}

impl Client {
    pub fn try_connect(address: SocketAddr) -> io::Result<Client> {
        let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Client { stream: BufReader::new(stream) })
    }

    pub fn connect(address: SocketAddr) -> Client {
        Client::try_connect(address).expect("connecting")
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Client {
        self.stream.get_mut().write_all(bytes.as_ref()).expect("sending");
        self
    }

    pub fn response(&mut self) -> Response {
        Response::read(&mut self.stream).expect("a whole response")
    }

    pub fn get(&mut self, target: &str) -> Response {
        self.send(get(target)).response()
    }

    /// Asserts a tidy end: no more bytes, and no reset.
    pub fn expect_eof(mut self) {
        let read = uninterrupted(|| self.stream.read(&mut [0]));
        assert_eq!(read.expect("EOF, not a reset"), 0, "more bytes came");
    }
}

/// A new connection that has asked for `target`, and has yet to read.
pub fn sent(address: SocketAddr, target: &str) -> Client {
    let mut client = Client::connect(address);
    client.send(get(target));
    client
}
