//! What a client remembers of each origin: its addresses and its idle connections.

use std::cell::Cell;
use std::rc::Rc;

use super::Shared;
use super::dns::Addresses;
use super::idle::IdleConnections;
use super::origin::Origin;

/// Beyond this many, a new host takes the place of the one least recently called. Those that are
/// in use, or that the application has resolved itself, stay.
const HOSTS_REMEMBERED: usize = 64;

pub(super) struct Host {
    pub client: Rc<Shared>,
    pub origin: Origin,
    pub addresses: Addresses,
    pub idle: IdleConnections,
    pub calls: Cell<usize>,
    pub bytes_read: Cell<u64>,
    pub is_pinned: Cell<bool>,
}

impl Host {
    pub fn new(client: Rc<Shared>, origin: Origin) -> Rc<Host> {
        let addresses = Addresses::of(&origin);
        let (idle, calls, bytes_read, is_pinned) = Default::default();
        Rc::new(Host { client, origin, addresses, idle, calls, bytes_read, is_pinned })
    }

    /// Finds or adds it in `hosts`, where the most recently called comes last.
    pub fn among(hosts: &mut Vec<Rc<Host>>, client: &Rc<Shared>, origin: Origin) -> Rc<Host> {
        let known = hosts.iter().position(|host| host.origin == origin);
        let host = known.map_or_else(|| Host::new(client.clone(), origin), |at| hosts.remove(at));
        if hosts.len() >= HOSTS_REMEMBERED {
            let is_spare = |host: &Rc<Host>| Rc::strong_count(host) == 1 && !host.is_pinned.get();
            if let Some(at) = hosts.iter().position(is_spare) {
                hosts.remove(at);
            }
        }
        hosts.push(host.clone());
        host
    }
}
