//! What a client remembers of each origin: its addresses and its idle connections.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::dns::Addresses;
use super::idle::IdleConnections;
use super::origin::Origin;

/// Beyond this many, a new host takes the place of the one least recently called. Those that are
/// in use, or that the application has resolved itself, stay.
const HOSTS_REMEMBERED: usize = 64;

pub(super) struct Host {
    pub origin: Origin,
    pub addresses: Addresses,
    pub idle: IdleConnections,
    pub calls: Cell<usize>,
    pub is_pinned: Cell<bool>,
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
    let (origin, addresses) = (origin.clone(), Addresses::of(origin));
    let (idle, calls, is_pinned) = Default::default();
    Rc::new(Host { origin, addresses, idle, calls, is_pinned })
}
