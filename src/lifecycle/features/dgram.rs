//! A UDP socket drains with its lifecycle.

use std::io;
use std::net::SocketAddr;

use super::Lifecycle;
use crate::Loop;
use crate::dgram::Socket;
use crate::sockets::Protocol;

impl Lifecycle {
    /// Calls `on_message` with each datagram that comes to `address`, as [`Socket::bind`] does. It needs
    /// the feature `dgram`.
    ///
    /// The socket is [closed](Socket::close) when the drain begins, and resources wait for that. It can
    /// come from systemd, and is passed on in a hot restart.
    ///
    /// # Errors
    /// The error names the address.
    pub fn serve_udp(
        &self,
        lp: &mut Loop,
        address: &str,
        on_message: impl FnMut(&mut Loop, &Socket, &[u8], SocketAddr) + 'static,
    ) -> io::Result<Socket> {
        let claim = |address: &str| self.0.listeners.claim(address, Protocol::Udp);
        let socket = Socket::start(lp, address, claim, on_message)?;
        let (urls, to_close) = (vec![format!("udp://{}", socket.local_addr())], socket.clone());
        self.manage_other(socket.handle(), urls, move |_| to_close.close(|_| {}));
        Ok(socket)
    }
}
