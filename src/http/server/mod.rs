//! The server. [`Server`] is the application's id for it, and only leaves commands; the work is
//! done by a [`Driver`] that the loop calls.
//!
//! The driver works on one connection at a time, through a [`Visit`](visit::Visit), whose methods
//! are in `receive`, `respond`, `send` and `close`, in the order that a request meets them. `streams`
//! and `upgrade` have those that only some requests need.

mod accept;
mod buffers;
mod close;
mod connection;
mod drain;
mod driver;
mod outbox;
mod receive;
mod recent_bodies;
mod respond;
mod send;
mod service;
mod streams;
mod tally;
mod tracing;
mod upgrade;
mod visit;

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

pub(crate) use drain::LAST_ANSWERS;
use driver::Driver;
use outbox::Command;
pub(super) use outbox::Outbox;
pub(crate) use tally::{TIME_BOUNDS, Tally, Times};

use super::socket::Socket;
use super::{Completion, Handler, Listener};
use crate::proto::State;
use crate::{Handle, Limits, Loop};

/// The id of an HTTP server on a [`Loop`].
///
/// The server keeps the loop alive until it has been [closed](Self::close) and its last connection
/// is gone. These methods are the primitives of a shutdown; a [`Lifecycle`](crate::Lifecycle)
/// calls them in the right order for you.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Server(Handle);

impl From<Server> for Handle {
    fn from(server: Server) -> Handle {
        server.0
    }
}

/// How a server's [`close`](Server::close) went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Drained {
    cut_short: usize,
}

impl Drained {
    /// How many requests [`Server::close_all_connections`] had to give up on.
    pub fn cut_short(self) -> usize {
        self.cut_short
    }

    /// Whether it had to give up on none.
    pub fn is_clean(self) -> bool {
        self.cut_short == 0
    }
}

impl Server {
    /// Serves `handler` with the default limits on `addresses`, as [`Listener::bind`] takes them.
    pub fn listen(lp: &mut Loop, addresses: &str, handler: impl Handler) -> io::Result<Server> {
        Server::start(lp, Listener::bind(addresses)?, Limits::default(), handler)
    }

    /// Serves `handler` on all of `listeners`, which share the limits.
    pub fn start(
        lp: &mut Loop,
        listeners: Vec<Listener>,
        limits: Limits,
        handler: impl Handler,
    ) -> io::Result<Server> {
        Server::start_boxed(lp, listeners, limits, Box::new(handler))
    }

    fn start_boxed(
        lp: &mut Loop,
        listeners: Vec<Listener>,
        limits: Limits,
        handler: Box<dyn Handler>,
    ) -> io::Result<Server> {
        let names: Vec<String> = listeners.iter().map(Listener::to_string).collect();
        let label = format!("server on {}", names.join(", "));
        let addresses = listeners.iter().filter_map(|one| one.local_addr().ok()).collect();
        let handle = lp.add_source("server", |lp, handle| {
            let outbox = Rc::new(Outbox::new(lp, handle, addresses, names));
            lp.share(handle, outbox.clone());
            Driver::new(lp, outbox, listeners, limits, handler)
        })?;
        lp.set_label(handle, label);
        Ok(Server(handle))
    }

    /// The address of its first TCP listener, which tells the port if it was 0.
    ///
    /// # Errors
    /// If it has none, or has ended.
    pub fn local_addr(self, lp: &Loop) -> io::Result<SocketAddr> {
        let first = self.local_addrs(lp).first().copied();
        first.ok_or(io::Error::new(io::ErrorKind::NotConnected, "the server has no TCP address"))
    }

    /// The addresses of all its TCP listeners.
    pub fn local_addrs(self, lp: &Loop) -> &[SocketAddr] {
        lp.shared::<Outbox>(self.0).map_or(&[], |outbox| &outbox.addresses)
    }

    pub(crate) fn urls(self, lp: &Loop) -> &[String] {
        lp.shared::<Outbox>(self.0).map_or(&[], |outbox| &outbox.urls)
    }

    /// How many connections are open.
    pub fn connections(self, lp: &Loop) -> usize {
        lp.shared::<Outbox>(self.0).map_or(0, Outbox::count_connections)
    }

    pub(crate) fn connections_in(self, lp: &Loop, state: State) -> usize {
        lp.shared::<Outbox>(self.0).map_or(0, |outbox| outbox.count_in(state))
    }

    /// Its counts, which begin with the first call. `None` if it has ended.
    pub(crate) fn tally(self, lp: &Loop) -> Option<Rc<Tally>> {
        Some(lp.shared::<Outbox>(self.0)?.tally.get_or_init(|| Rc::new(Tally::new())).clone())
    }

    /// Calls `observer` once for every request, when it ends.
    pub fn on_complete(
        self,
        lp: &mut Loop,
        observer: impl FnMut(&mut Loop, &Completion) + 'static,
    ) {
        self.command(lp, Command::Observe(Box::new(observer)));
    }

    /// Moves clients off while it goes on accepting: each connection answers the whole requests
    /// that it has by its next response, the last with `Connection: close`.
    pub fn disable_keep_alive(self, lp: &mut Loop) {
        self.command(lp, Command::DisableKeepAlive);
    }

    /// Stops the server without dropping a request, and calls `callback` when its work is done.
    ///
    /// New connections are refused, and those already queued are served. Keep-alive is turned
    /// off, and idle connections are closed once they have had [`Limits::idle_grace`]. Everything
    /// in flight is finished, under the usual timeouts. A listener that systemd or a successor
    /// also holds refuses nobody, and its queue is left to the next process.
    ///
    /// It sets no deadline of its own: for that, call
    /// [`close_all_connections`](Self::close_all_connections) from a timer.
    pub fn close(self, lp: &mut Loop, callback: impl FnOnce(&mut Loop, Drained) + 'static) {
        match lp.shared::<Outbox>(self.0) {
            Some(outbox) => outbox.command(Command::Close(Box::new(callback))),
            None => lp.inbox().defer(|lp| callback(lp, Drained::default())),
        }
    }

    /// Closes the connections that are idle now, with no grace, so a request that is on the wire
    /// may be lost. A connection yet to send its first request is not idle, and neither is one
    /// whose last response is still being delivered. [`close`](Self::close) does not need this.
    pub fn close_idle_connections(self, lp: &mut Loop) {
        self.command(lp, Command::CloseIdle);
    }

    /// Gives up: closes the listeners and every connection, and logs each request cut short.
    ///
    /// Running requests get 504 and their abort signal, half-received ones 408 and queued ones
    /// 503. Those answers have 100 ms to leave. Unlike Node's, this also ends the server.
    pub fn close_all_connections(self, lp: &mut Loop) {
        self.command(lp, Command::CloseAll);
    }

    pub(super) fn adopt(self, lp: &mut Loop, socket: Socket) {
        self.command(lp, Command::Adopt(socket));
    }

    fn command(self, lp: &Loop, command: Command) {
        if let Some(outbox) = lp.shared::<Outbox>(self.0) {
            outbox.command(command);
        }
    }
}
