//! What the application's side leaves for a server, which may be running at the time.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt::Display;
use std::net::SocketAddr;
use std::rc::Rc;

use super::Completion;
use crate::event_loop::wait::Latch;
use crate::event_loop::{AbortController, CallbackQueue, Guard, Handle, Loop};
use crate::sockets::Socket;
use crate::stream::Budget;
use crate::util::Key;

/// How a server's [`close`](crate::Server::close) went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Drained {
    pub(super) cut_short: usize,
}

impl Drained {
    /// How many requests it cut short: those that
    /// [`close_all_connections`](crate::Server::close_all_connections) gave up on, those closed to
    /// free memory, and those whose response's body failed.
    pub fn cut_short(self) -> usize {
        self.cut_short
    }

    /// Whether it cut none.
    pub fn is_clean(self) -> bool {
        self.cut_short == 0
    }
}

pub(super) enum Command {
    Adopt(Socket, Option<SocketAddr>),
    /// Take every socket to be ready. Those in memory raise no events.
    TryAll,
    DisableKeepAlive,
    Close,
    RoomWasMade,
    CloseIdle,
    CloseAll,
    /// A forced shutdown's last answers have had some more time.
    CheckLastAnswers,
}

type Observer = Box<dyn FnMut(&mut Loop, &Completion)>;

/// But for `observers`, its cells are never borrowed while application code runs.
pub(super) struct Outbox {
    pub server: Handle,
    pub callbacks: CallbackQueue,
    pub drained: Latch<Drained>,
    /// Since the server began to close.
    pub cut_short: Cell<usize>,
    /// For upgraded connections, which the server no longer works on.
    pub draining: AbortController,
    pub forcing: AbortController,
    /// How many [`DetachedWork`]s there are.
    pub detached: Cell<usize>,
    /// The upgraded sockets among those, which still count toward the limit on connections.
    pub upgraded: Cell<usize>,
    pub budget: Rc<Budget>,
    observers: RefCell<Vec<Observer>>,
    commands: RefCell<VecDeque<Command>>,
    /// Connections with an answer to collect or output to write.
    flushes: RefCell<Vec<Key>>,
    is_flush_requested: Cell<bool>,
}

impl Outbox {
    pub fn new(lp: &Loop, server: Handle, max_buffered_bytes: u64) -> Outbox {
        Outbox {
            server,
            callbacks: lp.callback_queue().clone(),
            drained: Latch::new(lp.callback_queue()),
            cut_short: Cell::new(0),
            draining: AbortController::new(lp),
            forcing: AbortController::new(lp),
            detached: Cell::new(0),
            upgraded: Cell::new(0),
            budget: Budget::new(max_buffered_bytes, lp.callback_queue(), server),
            observers: RefCell::default(),
            commands: RefCell::default(),
            flushes: RefCell::default(),
            is_flush_requested: Cell::new(false),
        }
    }

    /// For a server that is closing.
    pub fn report_cut(&self, lp: &mut Loop, what: impl Display) {
        self.cut_short.set(self.cut_short.get() + 1);
        lp.report_cut(what);
    }

    pub fn command(&self, command: Command) {
        self.commands.borrow_mut().push_back(command);
        self.request_flush();
    }

    pub fn next_command(&self) -> Option<Command> {
        self.commands.borrow_mut().pop_front()
    }

    /// Has the server work on `connection` in the flush phase.
    pub fn queue_flush(&self, connection: Key) {
        self.flushes.borrow_mut().push(connection);
        self.request_flush();
    }

    pub fn request_flush(&self) {
        if !self.is_flush_requested.replace(true) {
            self.callbacks.request_flush(self.server.0);
        }
    }

    /// Trades the queued connections for an empty list, so that neither is ever reallocated.
    pub fn swap_flushes(&self, empty: Vec<Key>) -> Vec<Key> {
        self.is_flush_requested.set(false);
        self.flushes.replace(empty)
    }

    pub fn add_observer(self: &Rc<Self>, observer: Observer) {
        match self.observers.try_borrow_mut() {
            Ok(mut observers) => observers.push(observer),
            // The caller is an observer.
            Err(_) => {
                let outbox = self.clone();
                self.callbacks.defer(move |_| outbox.add_observer(observer));
            }
        }
    }

    pub fn has_observers(&self) -> bool {
        !self.observers.borrow().is_empty()
    }

    pub fn tell_observers(&self, lp: &mut Loop, completion: &Completion) {
        for observer in self.observers.borrow_mut().iter_mut() {
            observer(lp, completion);
        }
    }
}

/// Work that no connection waits for, but that a drain does: a handler whose answer is no longer
/// wanted, or an upgraded socket.
pub(super) struct DetachedWork {
    pub outbox: Rc<Outbox>,
    _guard: Guard,
}

impl DetachedWork {
    pub fn new(lp: &mut Loop, outbox: &Rc<Outbox>, label: String) -> DetachedWork {
        outbox.detached.set(outbox.detached.get() + 1);
        DetachedWork { outbox: outbox.clone(), _guard: lp.guard(label) }
    }
}

impl Drop for DetachedWork {
    fn drop(&mut self) {
        self.outbox.detached.set(self.outbox.detached.get() - 1);
        self.outbox.request_flush();
    }
}
