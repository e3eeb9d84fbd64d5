//! A client on a real loop, and upstreams that follow a script.

use std::cell::Cell;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use lastcall::Loop;
use lastcall::client::{Client, ClientError, ClientLimits, RequestBuilder, Response};

use crate::support::{HOUR, PATIENCE, ms};

pub const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

pub type Outcome = Result<Response, ClientError>;

/// Limits that a slow machine does not reach, but for what `change` sets.
pub fn limits(change: impl FnOnce(&mut ClientLimits)) -> ClientLimits {
    let mut limits = ClientLimits::default();
    (limits.connect_timeout, limits.response_timeout) = (PATIENCE, PATIENCE);
    (limits.idle_timeout, limits.unrepeatable_idle_timeout) = (HOUR, HOUR);
    limits.with(change)
}

pub struct Rig {
    pub lp: Loop,
    pub client: Client,
}

impl Rig {
    pub fn new() -> Rig {
        Rig::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut ClientLimits)) -> Rig {
        let lp = Loop::new().unwrap();
        Rig { client: Client::new(limits(change)), lp }
    }

    /// Sends them together, and runs the loop until it is empty.
    pub fn send_all(&mut self, requests: impl IntoIterator<Item = RequestBuilder>) -> Vec<Outcome> {
        let mut slots = Vec::new();
        for request in requests {
            let slot = Rc::new(Cell::new(None));
            slots.push(slot.clone());
            request.send(&mut self.lp, move |_, outcome| slot.set(Some(outcome)));
        }
        assert!(slots.iter().all(|slot| slot.take().is_none()), "called back from `send`");
        assert_eq!(self.lp.run().unwrap().code(), 0);
        slots.iter().map(|slot| slot.take().expect("an outcome")).collect()
    }

    pub fn send(&mut self, request: RequestBuilder) -> Outcome {
        self.send_all([request]).remove(0)
    }

    pub fn get(&mut self, url: &str) -> Outcome {
        self.send(self.client.get(url))
    }
}

/// The upstream's end of one connection.
pub struct Peer {
    /// How many were accepted before it.
    pub number: usize,
    stream: BufReader<TcpStream>,
}

impl Peer {
    /// Waits for the client to send something, or to close.
    pub fn has_input(&mut self) -> bool {
        self.stream.fill_buf().is_ok_and(|input| !input.is_empty())
    }

    pub fn head(&mut self) -> String {
        String::from_utf8(self.head_bytes()).unwrap()
    }

    pub fn head_bytes(&mut self) -> Vec<u8> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let count = self.stream.read_until(b'\n', &mut head).unwrap();
            assert!(count > 0, "closed after {}", head.escape_ascii());
        }
        head
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.stream.read_exact(&mut bytes).unwrap();
        bytes
    }

    /// All that comes until the client closes.
    pub fn rest(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        if let Err(error) = self.stream.read_to_end(&mut rest) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset, "the client kept its socket");
        }
        rest
    }

    pub fn socket(&mut self) -> &mut TcpStream {
        self.stream.get_mut()
    }

    pub fn request(&mut self) -> String {
        let mut request = self.head();
        let length = request.lines().find_map(|line| line.strip_prefix("Content-Length: "));
        let length = length.map_or(0, |digits| digits.parse().unwrap());
        (&mut self.stream).take(length).read_to_string(&mut request).unwrap();
        request
    }

    /// Whether the client was still there to take it.
    pub fn send(&mut self, bytes: &str) -> bool {
        self.send_bytes(bytes.as_bytes())
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> bool {
        self.socket().write_all(bytes).is_ok()
    }

    pub fn answer(&mut self, response: &str) -> String {
        let request = self.request();
        self.send(response);
        request
    }

    pub fn expect_close(&mut self) {
        self.rest();
    }

    /// Sends `start`, and then a byte at a time until the client closes.
    pub fn trickle(&mut self, start: &str) {
        self.send(start);
        while self.send("x") {
            thread::sleep(ms(10));
        }
    }
}

/// Runs a script on a thread for each connection, and closes the connection after it.
pub struct Upstream<T> {
    pub address: SocketAddr,
    pub url: String,
    results: Receiver<T>,
}

impl<T: Send + 'static> Upstream<T> {
    pub fn start(script: impl FnOnce(&mut Peer) -> T + Clone + Send + 'static) -> Upstream<T> {
        Upstream::on(TcpListener::bind("127.0.0.1:0").unwrap(), script)
    }

    pub fn on(
        listener: TcpListener,
        script: impl FnOnce(&mut Peer) -> T + Clone + Send + 'static,
    ) -> Upstream<T> {
        let address = listener.local_addr().unwrap();
        let (sender, results) = mpsc::channel();
        thread::spawn(move || {
            for (number, stream) in listener.incoming().map(Result::unwrap).enumerate() {
                stream.set_read_timeout(Some(PATIENCE)).unwrap();
                let mut peer = Peer { number, stream: BufReader::new(stream) };
                let (script, sender) = (script.clone(), sender.clone());
                thread::spawn(move || {
                    let result = script(&mut peer);
                    // A close alone sends no FIN while a child that has just been forked has a copy.
                    let _ = peer.stream.get_ref().shutdown(Shutdown::Write);
                    drop(peer);
                    sender.send(result).is_ok()
                });
            }
        });
        Upstream { address, url: format!("http://{address}"), results }
    }

    /// What the next script to end has returned.
    pub fn finished(&self) -> T {
        self.results.recv_timeout(PATIENCE).expect("a script to end")
    }
}

/// An address that refuses. It is the near end of a connection, so no other test can take it.
pub fn refusing() -> (SocketAddr, impl Sized) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (stream.local_addr().unwrap(), (listener, stream))
}
