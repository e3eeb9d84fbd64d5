//! A server as the loop sees it. It accepts and counts, and each connection is a source of its own.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use super::{NetLimits, Socket};
use crate::event_loop::{Source, Watch};
use crate::sockets::{self, Acceptor, Transport, Upgraded};
use crate::stream::{Budget, Charge, Holders, Shortage};
use crate::util::{Key, Slab};
use crate::wait::Latch;
use crate::{AbortController, AbortReason, Domain, Handle, Listener, Loop, Ready};

/// Every other part is the index of a listener.
const MEMORY_PART: u32 = u32::MAX;

type OnConnection = Box<dyn FnMut(&mut Loop, Socket)>;

/// What the id and the connections can reach.
pub(super) struct Shared {
    handle: Handle,
    pub urls: Vec<String>,
    pub address: Option<SocketAddr>,
    /// One for each open connection.
    pub peers: RefCell<Slab<Option<SocketAddr>>>,
    pub budget: Rc<Budget>,
    pub draining: AbortController,
    forcing: AbortController,
    pub closed: Latch,
}

impl Shared {
    pub fn wake(&self) {
        self.budget.callbacks.request_flush(self.handle.0);
    }
}

/// A connection's place among `max_connections`, until it has closed.
struct Place(Rc<Shared>, Key);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.peers.borrow_mut().remove(self.1);
        self.0.wake();
    }
}

pub(super) struct Driver {
    shared: Rc<Shared>,
    limits: NetLimits,
    on_connection: OnConnection,
    domain: Domain,
    /// `None` once closed.
    acceptors: Vec<Option<Acceptor>>,
    has_begun_closing: bool,
    shortage: Shortage,
    /// Has no socket. At its deadline the server looks at its memory again.
    memory_watch: Watch,
}

impl Driver {
    pub fn new(
        lp: &mut Loop,
        handle: Handle,
        listeners: Vec<Listener>,
        limits: NetLimits,
        on_connection: OnConnection,
    ) -> io::Result<Driver> {
        let shared = Rc::new(Shared {
            handle,
            urls: listeners.iter().map(Listener::to_string).collect(),
            address: listeners.iter().find_map(|it| it.local_addr().ok()),
            peers: RefCell::default(),
            budget: Budget::new(limits.max_buffered_bytes, lp.callback_queue(), handle),
            draining: AbortController::new(lp),
            forcing: AbortController::new(lp),
            closed: Latch::new(lp.callback_queue()),
        });
        lp.share(handle, shared.clone());
        Ok(Driver {
            acceptors: Acceptor::for_each(lp, listeners, (handle.0, 0))?,
            memory_watch: lp.poller.add_watch((handle.0, MEMORY_PART)),
            has_begun_closing: false,
            shortage: Shortage::default(),
            domain: lp.domain(),
            shared,
            limits,
            on_connection,
        })
    }

    fn add(
        &mut self,
        lp: &mut Loop,
        socket: sockets::Socket,
        peer: Option<SocketAddr>,
    ) -> io::Result<()> {
        let shared = &self.shared;
        // A dual-stack listener reports 192.0.2.1 as ::ffff:192.0.2.1.
        let peer = peer.map(|peer| SocketAddr::new(peer.ip().to_canonical(), peer.port()));
        let place = Box::new(Place(shared.clone(), shared.peers.borrow_mut().insert(peer)));
        let (transport, charge) = (Transport::new(socket), Charge::new(&shared.budget));
        let signals = [shared.draining.signal(), shared.forcing.signal()];
        let socket = Upgraded::new(transport, &[], charge, signals, place);
        let socket = Socket::new(lp, socket, peer, &self.limits, None)?;
        lp.protect(|lp| {
            self.domain.enter(lp);
            (self.on_connection)(lp, socket);
        });
        Ok(())
    }
}

impl Holders for Driver {}

impl Source for Driver {
    fn on_ready(&mut self, lp: &mut Loop, part: u32, _: Ready) {
        if let Some(acceptor) = self.acceptors.get_mut(part as usize).and_then(Option::take) {
            let room = self.limits.max_connections.saturating_sub(self.shared.peers.borrow().len());
            self.acceptors[part as usize] =
                acceptor.accept(lp, room, &mut |lp, socket, peer, _| self.add(lp, socket, peer));
        }
        if part == MEMORY_PART || self.acceptors[part as usize].is_none() {
            self.shared.wake();
        }
    }

    fn on_deadline(&mut self, lp: &mut Loop, part: u32) {
        self.on_ready(lp, part, Ready::default());
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        let shared = self.shared.clone();
        if shared.draining.signal().is_aborted() && !self.has_begun_closing {
            self.has_begun_closing = true;
            for slot in &mut self.acceptors {
                *slot = slot.take().and_then(|it| it.begin_closing(lp, self.limits.idle_grace));
            }
        }
        self.acceptors.iter_mut().flatten().for_each(|acceptor| acceptor.room_was_made(lp));
        let mut shortage = self.shortage;
        let again = shortage.make_room(lp, &shared.budget, self);
        lp.poller.wake_by(self.memory_watch, again);
        self.shortage = shortage;
        if self.acceptors.iter().all(Option::is_none) && shared.peers.borrow().is_empty() {
            lp.destroy(shared.handle);
        }
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        self.acceptors.into_iter().flatten().for_each(|acceptor| acceptor.close(lp));
        lp.poller.unwatch(self.memory_watch);
        self.shared.forcing.abort(AbortReason::Shutdown);
        self.shared.closed.open(());
    }

    fn details(&self) -> Vec<String> {
        let to = self.shared.urls.join(", ");
        let describe = |(_, peer): (_, &Option<SocketAddr>)| match peer {
            Some(peer) => format!("the connection from {peer} to {to}"),
            None => format!("a connection to {to}"),
        };
        self.shared.peers.borrow().iter().map(describe).collect()
    }
}
