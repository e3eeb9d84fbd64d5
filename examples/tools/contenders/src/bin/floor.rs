//! The least that a server on mio and httparse can do: `GET /`, with keep-alive, pipelining and
//! `Connection: close`. It shows what the system calls and the parser cost by themselves.
//!
//! It is a yardstick and no server to use. It has no timeouts, bodies, fairness or drain, and it
//! closes the connection on any other request.

use std::io::{self, ErrorKind, Read, Write};
use std::mem::{self, MaybeUninit};
use std::time::{Duration, SystemTime};

use httparse::Status;
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;
use slab::Slab;

const LISTENER: Token = Token(usize::MAX);
const SIGNALS: Token = Token(usize::MAX - 1);
const MAX_EVENTS: usize = 1024;
const MAX_HEADERS: usize = 120;
/// Also the longest head.
const READ_BYTES: usize = 64 << 10;
const DATE_LIFETIME: Duration = Duration::from_secs(1);

fn main() -> io::Result<()> {
    let mut poll = Poll::new()?;
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    poll.registry().register(&mut signals, SIGNALS, Interest::READABLE)?;
    let listener = contenders::listen()?;
    listener.set_nonblocking(true)?;
    let mut listener = TcpListener::from_std(listener);
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;

    let (mut events, mut connections) = (Events::with_capacity(MAX_EVENTS), Slab::new());
    let mut shared =
        Shared { input: vec![0; READ_BYTES], output: Vec::new(), response: Response::now() };
    loop {
        match poll.poll(&mut events, None) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            polled => polled?,
        }
        shared.response.refresh();
        for event in &events {
            match event.token() {
                SIGNALS => return Ok(()),
                LISTENER => accept_all(&listener, &poll, &mut connections)?,
                Token(key) => {
                    let served = connections[key].serve(&mut shared, event.is_read_closed());
                    if !matches!(served, Ok(Next::Wait)) {
                        connections.remove(key);
                    }
                }
            }
        }
    }
}

fn accept_all(listener: &TcpListener, poll: &Poll, all: &mut Slab<Connection>) -> io::Result<()> {
    while let Ok((mut stream, _)) = listener.accept() {
        let interest = Interest::READABLE | Interest::WRITABLE;
        poll.registry().register(&mut stream, Token(all.vacant_key()), interest)?;
        all.insert(Connection {
            stream,
            partial: Vec::new(),
            unsent: Vec::new(),
            next: Next::Wait,
        });
    }
    Ok(())
}

/// The buffers that connections take turns with.
struct Shared {
    input: Vec<u8>,
    output: Vec<u8>,
    response: Response,
}

/// The only response, encoded once a second for its date.
struct Response {
    keeping_alive: String,
    closing: String,
    made: SystemTime,
}

impl Response {
    fn now() -> Response {
        let made = SystemTime::now();
        let [keeping_alive, closing] = ["", "Connection: close\r\n"].map(|connection| {
            format!(
                "HTTP/1.1 200 OK\r\nDate: {}\r\nContent-Type: text/plain; charset=utf-8\r\n\
                 {connection}Content-Length: 3\r\n\r\nok\n",
                httpdate::HttpDate::from(made)
            )
        });
        Response { keeping_alive, closing, made }
    }

    fn text(&self, next: Next) -> &[u8] {
        match next {
            Next::Wait => self.keeping_alive.as_bytes(),
            Next::Close => self.closing.as_bytes(),
        }
    }

    fn refresh(&mut self) {
        if !self.made.elapsed().is_ok_and(|age| age < DATE_LIFETIME) {
            *self = Response::now();
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Wait,
    Close,
}

struct Connection {
    stream: TcpStream,
    /// The start of a head.
    partial: Vec<u8>,
    /// At most the answers to one read, as nothing more is read until they have gone.
    unsent: Vec<u8>,
    /// What to do once all is sent.
    next: Next,
}

impl Connection {
    fn serve(&mut self, shared: &mut Shared, has_hung_up: bool) -> io::Result<Next> {
        if !self.unsent.is_empty() {
            let unsent = mem::take(&mut self.unsent);
            self.send(&unsent)?;
        }
        while self.unsent.is_empty() && self.next == Next::Wait {
            let start = self.partial.len();
            shared.input[..start].copy_from_slice(&self.partial);
            let end = match self.stream.read(&mut shared.input[start..]) {
                Ok(0) => return Ok(Next::Close),
                Ok(length) => start + length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            };
            shared.output.clear();
            self.answer(&shared.input[..end], &shared.response, &mut shared.output);
            self.send(&shared.output)?;
            // A short read has emptied the socket, though its end may still be there to read.
            if end < READ_BYTES && !has_hung_up {
                break;
            }
        }
        Ok(if self.unsent.is_empty() { self.next } else { Next::Wait })
    }

    fn answer(&mut self, mut input: &[u8], response: &Response, output: &mut Vec<u8>) {
        while !input.is_empty() && self.next == Next::Wait {
            let mut headers = [const { MaybeUninit::uninit() }; MAX_HEADERS];
            let mut req = httparse::Request::new(&mut []);
            match req.parse_with_uninit_headers(input, &mut headers) {
                Ok(Status::Complete(length))
                    if (req.method, req.path) == (Some("GET"), Some("/")) =>
                {
                    input = &input[length..];
                    if req.headers.iter().any(asks_to_close) {
                        self.next = Next::Close;
                    }
                    output.extend_from_slice(response.text(self.next));
                }
                Ok(Status::Partial) => break,
                _ => self.next = Next::Close,
            }
        }
        input.clone_into(&mut self.partial);
    }

    fn send(&mut self, mut output: &[u8]) -> io::Result<()> {
        while !output.is_empty() {
            match self.stream.write(output) {
                Ok(length) => output = &output[length..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.unsent = output.to_vec();
                    break;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn asks_to_close(header: &httparse::Header) -> bool {
    header.name.eq_ignore_ascii_case("connection") && header.value.eq_ignore_ascii_case(b"close")
}
