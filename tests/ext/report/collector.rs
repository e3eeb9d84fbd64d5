//! A collector whose every answer the test gives by hand.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use crate::support::PATIENCE;
use crate::support::client::Response;

pub struct Collector {
    address: SocketAddr,
    pub reports: Receiver<Report>,
}

pub struct Report {
    pub level: String,
    pub message: String,
    stream: TcpStream,
}

impl Collector {
    pub fn start() -> Collector {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (sender, reports)) = (listener.local_addr().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let streams = listener.incoming().map_while(Result::ok);
            streams.filter_map(Report::read).try_for_each(|report| sender.send(report))
        });
        Collector { address, reports }
    }

    pub fn dsn(&self) -> String {
        format!("http://the-key:the-secret@{}/1", self.address)
    }

    pub fn next(&self) -> Report {
        self.reports.recv_timeout(PATIENCE).expect("a report")
    }

    /// Answers the next report with 200, and returns its message.
    pub fn accept(&self) -> String {
        self.next().answer(200, "")
    }
}

impl Report {
    fn read(stream: TcpStream) -> Option<Report> {
        let mut reader = BufReader::new(&stream);
        reader.read_line(&mut String::new()).ok()?;
        // Past its first line, a request reads as a response does.
        let mut rest = std::io::Read::chain(&b"HTTP/1.1 200 OK\r\n"[..], reader);
        let envelope = Response::read(&mut rest).ok()?;
        let event: serde_json::Value = envelope.text().lines().nth(2)?.parse().ok()?;
        let field = |name| event[name].as_str().map(String::from);
        Some(Report { level: field("level")?, message: field("message")?, stream })
    }

    /// Returns the report's message. Each of `headers` ends in CRLF.
    pub fn answer(mut self, status: u16, headers: &str) -> String {
        write!(self.stream, "HTTP/1.1 {status} X\r\n{headers}Content-Length: 0\r\n\r\n").unwrap();
        self.message
    }
}
