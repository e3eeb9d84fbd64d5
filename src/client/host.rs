//! What a client remembers of each origin: its addresses and its idle connections.

use std::cell::{Cell, RefCell};
use std::net::{SocketAddr, ToSocketAddrs};
use std::rc::Rc;

use super::ClientError;
use super::ClientErrorKind::Dns;
use super::idle::IdleConnections;
use super::origin::Origin;
use crate::moment::Moment;

/// Beyond this many, a new host takes the place of the one least recently called. Those that are
/// in use, or that the application has resolved itself, stay.
const HOSTS_REMEMBERED: usize = 64;

pub(super) struct Host {
    pub origin: Origin,
    pub idle: IdleConnections,
    pub calls: Cell<usize>,
    is_pinned: Cell<bool>,
    addresses: RefCell<Vec<SocketAddr>>,
    fresh_until: Cell<Moment>,
}

impl Host {
    /// Sets the addresses, and keeps the host for as long as the client lives.
    pub fn pin(&self, addresses: Vec<SocketAddr>, fresh_until: Moment) {
        self.is_pinned.set(true);
        self.addresses.replace(addresses);
        self.fresh_until.set(fresh_until);
    }

    /// `None` while they are being looked up.
    pub fn addresses(&self) -> Result<Option<Vec<SocketAddr>>, ClientError> {
        let addresses = self.addresses.borrow().clone();
        if addresses.is_empty() {
            return Err(Dns.because("call Client::resolve at start-up"));
        }
        Ok(Some(addresses))
    }

    /// Puts an address that works first, so that only one call waits for those that do not.
    pub fn prefer(&self, address: SocketAddr) {
        let mut addresses = self.addresses.borrow_mut();
        if let Some(at) = addresses.iter().position(|&known| known == address) {
            addresses.swap(0, at);
        }
    }
}

/// Blocks for as long as the system's resolver takes.
pub(super) fn look_up(origin: &Origin) -> Result<Vec<SocketAddr>, ClientError> {
    let found = (&*origin.name, origin.port).to_socket_addrs();
    found.map(Vec::from_iter).map_err(|error| Dns.because(format!("{}: {error}", origin.name)))
}

/// The most recently called last.
#[derive(Default)]
pub(super) struct Hosts(RefCell<Vec<Rc<Host>>>);

impl Hosts {
    pub fn get(&self, origin: &Origin) -> Rc<Host> {
        let mut hosts = self.0.borrow_mut();
        let known = hosts.iter().position(|host| host.origin == *origin);
        let host = known.map_or_else(|| new_host(origin), |at| hosts.remove(at));
        if hosts.len() >= HOSTS_REMEMBERED {
            let is_spare = |host: &Rc<Host>| host.calls.get() == 0 && !host.is_pinned.get();
            if let Some(at) = hosts.iter().position(is_spare) {
                hosts.remove(at);
            }
        }
        hosts.push(host.clone());
        host
    }
}

fn new_host(origin: &Origin) -> Rc<Host> {
    let literal = origin.ip().map(|ip| SocketAddr::new(ip, origin.port));
    Rc::new(Host {
        origin: origin.clone(),
        idle: IdleConnections::default(),
        calls: Cell::new(0),
        is_pinned: Cell::new(false),
        addresses: RefCell::new(Vec::from_iter(literal)),
        fresh_until: Cell::new(literal.map_or(Moment::default(), |_| Moment::NEVER)),
    })
}
