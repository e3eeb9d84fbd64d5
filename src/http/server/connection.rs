//! What the server keeps for a connection: a little always, and more while it has work.

use std::fmt;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use super::buffers::{Input, Output, clear_for_reuse};
use super::recent_bodies::Loan;
use crate::event_loop::Watch;
use crate::http::reply::Producer;
use crate::http::request::{Peer, StoredHead};
use crate::http::socket::Socket;
use crate::http::stream::{Inflow, OnUpgraded};
use crate::http::ticket::Ticket;
use crate::http::{Ending, Plan};
use crate::moment::Moment;
use crate::proto::{self, BodyDecoder, BodyEncoding, State};

/// All that an idle connection costs.
pub(super) struct Connection {
    pub socket: Socket,
    pub protocol: proto::Connection,
    pub watch: Watch,
    pub work: Option<Box<Workspace>>,
    pub peer: Peer,
    /// Events are edge-triggered, so readiness is remembered until `WouldBlock` disproves it.
    pub readable: bool,
    pub writable: bool,
    pub hung_up: bool,
    pub is_resume_queued: bool,
    pub is_flush_queued: bool,
}

impl Connection {
    pub fn new(socket: Socket, peer: Option<SocketAddr>, watch: Watch, now: Moment) -> Connection {
        Connection {
            socket,
            protocol: proto::Connection::new(now),
            watch,
            work: None,
            // A dual-stack listener reports 192.0.2.1 as ::ffff:192.0.2.1.
            peer: peer.map(|peer| (peer.ip().to_canonical(), peer.port())),
            readable: false,
            writable: true,
            hung_up: false,
            is_resume_queued: false,
            is_flush_queued: false,
        }
    }

    #[inline]
    pub fn peer(&self) -> Option<SocketAddr> {
        self.peer.map(SocketAddr::from)
    }

    /// What it is busy with, for the log. `None` if it has no work.
    pub fn describe(&self, work: Option<&Workspace>) -> Option<String> {
        let doing = match self.protocol.state() {
            State::Head => "receiving its head",
            State::Body => "receiving its body",
            State::Handling => "its handler is running",
            State::Responding | State::Sending => "sending its response",
            State::Streaming => "streaming its response",
            State::Delivering | State::Closing => "its response is on the way",
            State::New | State::Idle | State::Lingering | State::Closed => return None,
        };
        let from = self.peer().map(|peer| format!(" from {peer}")).unwrap_or_default();
        Some(match work.map(|work| &work.exchange).filter(|exchange| exchange.is_open) {
            Some(exchange) => format!("{exchange}{from} ({doing})"),
            None => format!("a request{from} ({doing})"),
        })
    }
}

/// The buffers of a connection that has work. They go back to a pool when it has none.
#[derive(Default)]
pub(super) struct Workspace {
    pub input: Input,
    pub output: Output,
    pub exchange: Exchange,
    /// The request's body, when it does not come with the head.
    pub upload: Option<Upload>,
    pub body: Vec<u8>,
    /// Or the same, when the handler takes it as it arrives.
    pub streamed: Option<Box<Streamed>>,
    /// The handler that has yet to answer, or to end a pushed body.
    pub ticket: Option<Rc<Ticket>>,
    pub download: Option<Download>,
    pub upgrade: Option<OnUpgraded>,
}

impl Workspace {
    #[inline]
    pub fn is_unused(&self) -> bool {
        !self.exchange.is_open
            && self.input.is_empty()
            && self.output.is_empty()
            && self.upgrade.is_none()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.input.clear();
        clear_for_reuse(&mut self.output.buffer);
    }
}

pub(super) struct Upload {
    pub decoder: BodyDecoder,
    pub plan: Plan,
    pub loan: Option<Loan>,
}

pub(super) struct Streamed {
    pub decoder: BodyDecoder,
    pub inflow: Rc<Inflow>,
    pub size: u64,
    pub limit: u64,
    pub deadline: Option<Duration>,
}

/// A response body that is produced as the client reads it.
pub(super) struct Download {
    pub producer: Producer,
    pub encoding: BodyEncoding,
}

/// The request in progress, and what its completion record will say.
#[derive(Default)]
pub(super) struct Exchange {
    pub is_open: bool,
    pub head: StoredHead,
    pub began: Moment,
    pub response: Option<(u16, Ending)>,
    pub bytes: u64,
    /// Its share of the server's budget for buffered bodies.
    pub reserved: u64,
}

impl Exchange {
    #[inline]
    pub fn open(&mut self, now: Moment) {
        (self.is_open, self.began, self.response, self.bytes) = (true, now, None, 0);
    }
}

/// The request line for a log: escaped, and not too long.
impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_SHOWN: usize = 200;
        let line = self.head.method_name().chars().chain([' ']).chain(self.head.target().chars());
        line.take(MAX_SHOWN).try_for_each(|letter| write!(f, "{}", letter.escape_debug()))
    }
}
