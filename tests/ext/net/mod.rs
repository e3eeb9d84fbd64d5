//! TCP and Unix servers and clients. The server is `sockets-app`.

mod client;
mod connections;
mod shutdown;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;

use crate::support::process::{Process, program};
use crate::support::{PATIENCE, uninterrupted};

pub const APP: &str = env!("CARGO_BIN_EXE_sockets-app");

pub struct App {
    pub log: Process,
    pub tcp: SocketAddr,
    pub udp: SocketAddr,
}

impl App {
    pub fn start(settings: &[(&str, &str)]) -> App {
        App::of(program(APP).env("SHUTDOWN_TIMEOUT_MS", "10m").envs(settings.iter().copied()))
    }

    pub fn of(command: &mut Command) -> App {
        let mut log = Process::spawn(command);
        let [tcp, udp] = ["listening on tcp://", "listening on udp://"].map(|words| {
            let line = log.wait_for(words);
            line.split(words).nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
        });
        log.next_address();
        App { log, tcp, udp }
    }

    pub fn send(&self, text: impl AsRef<[u8]>) -> Peer {
        let mut peer = Peer::connect(self.tcp);
        peer.send(text);
        peer
    }

    /// Asserts exit code 0, and that nothing was heard after the resource had closed.
    pub fn expect_clean_exit(self) -> String {
        let log = self.log.expect_exit(0);
        let after = log.rsplit("the database closes").next().unwrap();
        assert!(!after.contains("sockets_app]"), "{log}");
        log
    }

    pub fn stop(self) -> String {
        self.log.signal("TERM");
        self.expect_clean_exit()
    }
}

pub struct Peer(BufReader<TcpStream>);

impl Peer {
    fn connect(address: SocketAddr) -> Peer {
        Peer(BufReader::new(process_rig::http::connect(address, PATIENCE).unwrap()))
    }

    fn send(&mut self, text: impl AsRef<[u8]>) -> &mut Peer {
        self.0.get_mut().write_all(text.as_ref()).unwrap();
        self
    }

    fn finish(&mut self) -> &mut Peer {
        self.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
        self
    }

    /// Empty at the end.
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        uninterrupted(|| self.0.read_line(&mut line)).unwrap();
        line.trim_end().into()
    }

    /// Asserts an end with no reset.
    fn rest(&mut self) -> String {
        let mut rest = String::new();
        self.0.read_to_string(&mut rest).unwrap();
        rest
    }
}
