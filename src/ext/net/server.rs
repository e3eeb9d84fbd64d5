//! The application's id for a server. It only leaves word for the `driver`.

use std::io;
use std::net::SocketAddr;

use super::driver::{Driver, Shared};
use super::{NetLimits, Socket};
use crate::sockets::address::Scheme;
use crate::{AbortReason, Handle, Listener, Loop};

/// The id of a TCP or Unix server on a [`Loop`].
///
/// It keeps the loop alive, and holds a shutdown's drain, until it has been [closed](Self::close)
/// and its last connection is gone. [`Lifecycle::serve_tcp`](crate::Lifecycle::serve_tcp) closes it for you.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Server(Handle);

impl From<Server> for Handle {
    fn from(server: Server) -> Handle {
        server.0
    }
}

impl Server {
    /// Calls `on_connection` for each client of `addresses`, as [`Listener::bind`] takes them.
    ///
    /// # Errors
    /// The error names the address that failed.
    pub fn listen(
        lp: &mut Loop,
        addresses: &str,
        on_connection: impl FnMut(&mut Loop, Socket) + 'static,
    ) -> io::Result<Server> {
        Server::start(lp, Listener::bind(addresses)?, NetLimits::default(), on_connection)
    }

    /// The same for `listeners`, which share the `limits`.
    ///
    /// # Errors
    /// If one has been set up for TLS or the PROXY protocol, which only an HTTP server speaks.
    pub fn start(
        lp: &mut Loop,
        mut listeners: Vec<Listener>,
        limits: NetLimits,
        on_connection: impl FnMut(&mut Loop, Socket) + 'static,
    ) -> io::Result<Server> {
        for listener in &mut listeners {
            let has_handshake =
                listener.handshakes.has_tls() || listener.handshakes.preamble.is_some();
            if has_handshake || listener.scheme.replace(Scheme::Tcp) == Some(Scheme::Https) {
                let why =
                    format!("cannot listen on {listener}: a TCP server speaks only plain TCP");
                return Err(io::Error::new(io::ErrorKind::Unsupported, why));
            }
        }
        let on_connection = Box::new(on_connection);
        let handle = lp.add_source("server", |lp, handle| {
            Driver::new(lp, handle, listeners, limits, on_connection)
        })?;
        let server = Server(handle);
        lp.set_label(server, format!("server on {}", server.urls(lp).join(", ")));
        lp.mark_as_work(server);
        Ok(server)
    }

    /// The address of its first TCP listener, which tells the port if it was 0.
    ///
    /// # Errors
    /// If it has none, or has ended.
    pub fn local_addr(self, lp: &Loop) -> io::Result<SocketAddr> {
        let address = lp.shared::<Shared>(self.0).and_then(|it| it.address);
        address.ok_or(io::Error::new(io::ErrorKind::NotConnected, "the server has no TCP address"))
    }

    /// Where each of its listeners is: `tcp://127.0.0.1:9000` or `unix:PATH`.
    pub fn urls(self, lp: &Loop) -> &[String] {
        lp.shared::<Shared>(self.0).map_or(&[], |it| &it.urls)
    }

    /// How many connections are open.
    pub fn connections(self, lp: &Loop) -> usize {
        lp.shared::<Shared>(self.0).map_or(0, |it| it.peers.borrow().len())
    }

    /// How many bytes it holds for its clients.
    pub fn buffered_bytes(self, lp: &Loop) -> u64 {
        lp.shared::<Shared>(self.0).map_or(0, |it| it.budget.total())
    }

    /// Refuses new clients, takes those that are queued, and tells each connection of the
    /// [drain](Socket::on_drain). It calls `callback` when all have closed, however long that takes.
    pub fn close(self, lp: &mut Loop, callback: impl FnOnce(&mut Loop) + 'static) {
        let Some(shared) = lp.shared::<Shared>(self.0) else {
            return lp.callback_queue().defer(callback);
        };
        shared.closed.on_open(|lp, ()| callback(lp));
        shared.draining.abort(AbortReason::Shutdown);
        shared.wake();
    }

    /// Gives up: closes the listeners and every connection, whatever is unread or unsent.
    pub fn close_all_connections(self, lp: &mut Loop) {
        lp.destroy(self);
    }
}
