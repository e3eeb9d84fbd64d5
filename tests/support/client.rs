//! The rig's HTTP client as a test wants it: what goes wrong is a panic.

use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use process_rig::http;
#[allow(unused_imports, reason = "not every test binary reads chunks")]
pub use process_rig::http::{Response, get, post, read_chunk};

use super::{PATIENCE, uninterrupted};

pub struct Client {
    pub stream: BufReader<TcpStream>,
}

impl Client {
    pub fn try_connect(address: SocketAddr) -> io::Result<Client> {
        Ok(Client { stream: BufReader::new(http::connect(address, PATIENCE)?) })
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
