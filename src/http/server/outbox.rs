//! What the application's side leaves for the server, which may be running at the time.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::rc::Rc;

use super::{Drained, Tally};
use crate::event_loop::Inbox;
use crate::http::Completion;
use crate::http::socket::Socket;
use crate::proto::State;
use crate::slab::Key;
use crate::{AbortController, Handle, Loop};

pub(super) type Observer = Box<dyn FnMut(&mut Loop, &Completion)>;
pub(super) type OnDrained = Box<dyn FnOnce(&mut Loop, Drained)>;

pub(super) enum Command {
    Observe(Observer),
    Adopt(Socket),
    DisableKeepAlive,
    Close(OnDrained),
    RoomWasMade,
    CloseIdle,
    CloseAll,
    /// The time for a forced shutdown's last answers is up.
    CloseTheRest,
}

/// Its cells are borrowed only to push or pop, never while application code runs.
pub(in crate::http) struct Outbox {
    pub(super) server: Handle,
    pub(super) addresses: Vec<SocketAddr>,
    /// Of all its listeners, the Unix ones too.
    pub(super) urls: Vec<String>,
    /// Empty until metrics ask for it.
    pub(super) tally: OnceCell<Rc<Tally>>,
    /// For upgraded connections, which the server no longer visits.
    pub draining: AbortController,
    pub forcing: AbortController,
    inbox: Inbox,
    commands: RefCell<VecDeque<Command>>,
    /// Connections with an answer to collect or output to write.
    flushes: RefCell<Vec<Key>>,
    is_flush_requested: Cell<bool>,
    /// Handlers that still hold a responder which no connection is waiting for, and upgraded
    /// sockets.
    orphans: Cell<usize>,
    /// Those sockets alone, which still count toward the limit on connections.
    upgraded: Cell<usize>,
    connections_by_state: [Cell<usize>; State::COUNT],
}

impl Outbox {
    pub(super) fn new(
        lp: &Loop,
        server: Handle,
        addresses: Vec<SocketAddr>,
        urls: Vec<String>,
    ) -> Outbox {
        Outbox {
            server,
            addresses,
            urls,
            tally: OnceCell::new(),
            draining: AbortController::new(lp),
            forcing: AbortController::new(lp),
            inbox: lp.inbox().clone(),
            commands: RefCell::default(),
            flushes: RefCell::default(),
            is_flush_requested: Cell::new(false),
            orphans: Cell::new(0),
            upgraded: Cell::new(0),
            connections_by_state: Default::default(),
        }
    }

    pub fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    pub(super) fn command(&self, command: Command) {
        self.commands.borrow_mut().push_back(command);
        self.request_flush();
    }

    pub(super) fn next_command(&self) -> Option<Command> {
        self.commands.borrow_mut().pop_front()
    }

    #[inline]
    pub fn queue_flush(&self, connection: Key) {
        self.flushes.borrow_mut().push(connection);
        self.request_flush();
    }

    #[inline]
    pub(super) fn request_flush(&self) {
        if !self.is_flush_requested.replace(true) {
            self.inbox.request_flush(self.server);
        }
    }

    /// Trades the queued connections for an empty list, so that neither is ever reallocated.
    pub(super) fn swap_flushes(&self, empty: Vec<Key>) -> Vec<Key> {
        self.is_flush_requested.set(false);
        self.flushes.replace(empty)
    }

    pub fn orphan_began(&self) {
        self.orphans.set(self.orphans.get() + 1);
    }

    pub fn orphan_ended(&self) {
        self.orphans.set(self.orphans.get() - 1);
        self.request_flush();
    }

    pub fn upgrade_began(&self) {
        self.upgraded.set(self.upgraded.get() + 1);
        self.orphan_began();
    }

    pub fn upgrade_ended(&self) {
        self.upgraded.set(self.upgraded.get() - 1);
        self.command(Command::RoomWasMade);
        self.orphan_ended();
    }

    pub(super) fn count_upgraded(&self) -> usize {
        self.upgraded.get()
    }

    pub(super) fn count_orphans(&self) -> usize {
        self.orphans.get()
    }

    /// A connection that does not exist yet, or any more, counts as `Closed`.
    #[inline]
    pub(super) fn state_changed(&self, from: State, to: State) {
        let counts = &self.connections_by_state;
        let (from, to) = (&counts[from as usize], &counts[to as usize]);
        from.set(from.get().wrapping_sub(1));
        to.set(to.get().wrapping_add(1));
    }

    pub(super) fn count_in(&self, state: State) -> usize {
        self.connections_by_state[state as usize].get()
    }

    pub(super) fn count_connections(&self) -> usize {
        self.connections_by_state[..State::Closed as usize].iter().map(Cell::get).sum()
    }
}
