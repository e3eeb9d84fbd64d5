//! A TCP server drains with its lifecycle.

use std::io;

use super::Lifecycle;
use crate::Loop;
use crate::net::{NetLimits, Server, Socket};
use crate::sockets::Protocol;

impl Lifecycle {
    /// Calls `on_connection` for each client of the TCP or Unix `addresses`, which are written as for
    /// [`bind`](Self::bind). It needs the feature `net`.
    ///
    /// The server is [closed](Server::close) when the drain begins, and resources wait for it. It has
    /// a `MAX_CONNECTIONS` and a `MAX_BUFFERED_BYTES` of its own. Its listeners can come from systemd,
    /// and are passed on in a hot restart. Call it before [`serve`](Self::serve), as for `bind`.
    ///
    /// # Errors
    /// The error names the address that failed.
    pub fn serve_tcp(
        &self,
        lp: &mut Loop,
        addresses: &str,
        on_connection: impl FnMut(&mut Loop, Socket) + 'static,
    ) -> io::Result<Server> {
        let limits = NetLimits::from(&self.limits_that_fit()?);
        let listeners = self.0.listeners.claim(addresses, Protocol::Stream)?;
        let server = Server::start(lp, listeners, limits, on_connection)?;
        self.manage_other(server.into(), server.urls(lp).to_vec(), move |lp| {
            server.close(lp, |_| {})
        });
        Ok(server)
    }
}
