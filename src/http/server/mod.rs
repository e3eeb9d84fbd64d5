//! The server. [`Server`] is the application's id for it, and only leaves commands. The work is
//! done by a `Driver`, which the loop calls.
//!
//! Read `serve` first: it has the whole way of a request. The others have what only some need.

mod answer;
mod call;
mod close;
mod download;
mod drain;
mod driver;
mod handshake;
mod memory;
mod places;
mod recent_bodies;
mod record;
mod request_body;
mod serve;
mod state;
mod upgrade;
mod upload;

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use driver::Driver;
use state::{ConnectionCounts, Shared};

use super::outbox::{Command, Drained, Outbox};
use super::{Completion, Handler};
use crate::event_loop::{Handle, Loop};
use crate::proto::{Limits, State};
use crate::sockets::Listener;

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

/// What the id can reach, even while the driver is running.
struct Info {
    outbox: Rc<Outbox>,
    counts: Rc<ConnectionCounts>,
    addresses: Vec<SocketAddr>,
    /// Of all its listeners, the Unix ones too.
    urls: Vec<String>,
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

    /// So that the rest is compiled once, and not for each type of handler.
    pub(crate) fn start_boxed(
        lp: &mut Loop,
        listeners: Vec<Listener>,
        limits: Limits,
        handler: Box<dyn Handler>,
    ) -> io::Result<Server> {
        let urls: Vec<String> = listeners.iter().map(Listener::to_string).collect();
        let label = format!("server on {}", urls.join(", "));
        let addresses = listeners.iter().filter_map(|one| one.local_addr().ok()).collect();
        let handle = lp.add_source("server", |lp, handle| {
            let outbox = Rc::new(Outbox::new(lp, handle, limits.max_buffered_bytes));
            let shared = Shared::new(limits, outbox, handler);
            let (outbox, counts) = (shared.outbox.clone(), shared.counts.clone());
            lp.share(handle, Rc::new(Info { outbox, counts, addresses, urls }));
            Driver::new(lp, listeners, shared)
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
        lp.shared::<Info>(self.0).map_or(&[], |info| &info.addresses)
    }

    /// Where each of its listeners is: `http://127.0.0.1:3800`, `https://[::]:443` or `unix:PATH`.
    pub fn urls(self, lp: &Loop) -> &[String] {
        lp.shared::<Info>(self.0).map_or(&[], |info| &info.urls)
    }

    /// How many connections are open.
    pub fn connections(self, lp: &Loop) -> usize {
        lp.shared::<Info>(self.0).map_or(0, |info| info.counts.total())
    }

    /// How many bytes it holds for its clients. See [`Limits::max_buffered_bytes`].
    pub fn buffered_bytes(self, lp: &Loop) -> u64 {
        lp.shared::<Info>(self.0).map_or(0, |info| info.outbox.budget.total())
    }

    /// How many connections are in `state`.
    pub fn connections_in(self, lp: &Loop, state: State) -> usize {
        lp.shared::<Info>(self.0).map_or(0, |info| info.counts.get(state))
    }

    /// Calls `observer` once for every request, when it ends.
    pub fn on_complete(
        self,
        lp: &mut Loop,
        mut observer: impl FnMut(&mut Loop, &Completion) + 'static,
    ) {
        self.observe(lp, move |lp, request| _ = lp.protect(|lp| observer(lp, request)));
    }

    /// For an observer that cannot panic and takes no time, so the clock need not be read after it.
    pub(crate) fn observe(self, lp: &Loop, observer: impl FnMut(&mut Loop, &Completion) + 'static) {
        if let Some(info) = lp.shared::<Info>(self.0) {
            info.outbox.add_observer(Box::new(observer));
        }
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
    /// in flight is finished, under the usual timeouts. A listener that another process
    /// also holds refuses nobody, and its queue is left to the next process.
    ///
    /// It sets no deadline of its own: for that, call
    /// [`close_all_connections`](Self::close_all_connections) from a timer.
    pub fn close(self, lp: &mut Loop, callback: impl FnOnce(&mut Loop, Drained) + 'static) {
        match lp.shared::<Info>(self.0) {
            Some(info) => _ = info.outbox.drained.on_open(callback),
            None => lp.callback_queue().defer(|lp| callback(lp, Drained::default())),
        }
        self.command(lp, Command::Close);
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
    /// 503. Those answers have up to 500 ms to leave. Unlike Node's, this also ends the server.
    pub fn close_all_connections(self, lp: &mut Loop) {
        self.command(lp, Command::CloseAll);
    }

    pub(super) fn command(self, lp: &Loop, command: Command) {
        if let Some(info) = lp.shared::<Info>(self.0) {
            info.outbox.command(command);
        }
    }
}
