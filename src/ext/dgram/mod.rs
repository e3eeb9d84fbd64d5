//! UDP, as in Node's `dgram`.
//!
//! It needs the Cargo [feature](crate#features) `dgram`.
//!
//! ```no_run
//! use lastcall::{Exit, Lifecycle};
//!
//! fn main() -> Exit {
//!     Lifecycle::run(|lp, lifecycle| {
//!         lifecycle.serve_udp(lp, ":9000", |_, socket, message, from| {
//!             if let Err(error) = socket.send_to(message, from) {
//!                 log::warn!("cannot answer {from}: {error}");
//!             }
//!         })?;
//!         Ok(())
//!     })
//! }
//! ```

mod receiver;

use std::cell::Cell;
use std::net::{SocketAddr, UdpSocket};
use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, io};

use receiver::Receiver;

use crate::sockets::address::cannot_listen;
use crate::sockets::{ListeningSocket, Protocol};
use crate::wait::Latch;
use crate::{CallbackQueue, Handle, Listener, Loop};

/// A UDP socket on a [`Loop`]. Clones are the same socket.
///
/// It keeps the loop alive, and holds a shutdown's drain, until it is [closed](Self::close) or
/// [unreferenced](Self::unref). [`Lifecycle::serve_udp`](crate::Lifecycle::serve_udp) closes it for you.
///
/// It delivers up to 64 datagrams in a turn, so a flood cannot starve other work. The kernel drops
/// those that overflow its queue. We ask for 4 MiB, and Linux gives at most `net.core.rmem_max`.
#[derive(Clone)]
pub struct Socket(Rc<Shared>);

struct Shared {
    handle: Handle,
    callbacks: CallbackQueue,
    /// One, or one for each version of IP.
    sockets: Vec<Arc<ListeningSocket>>,
    has_sent: Cell<bool>,
    is_closing: Cell<bool>,
    closed: Latch,
}

impl Socket {
    /// Calls `on_message` with each datagram that comes to `address`, and with who sent it. The address
    /// is one of those that [`Listener::bind`] takes, such as `:9000`, or `0.0.0.0:0` for a client.
    ///
    /// # Errors
    /// The error names the address.
    pub fn bind(
        lp: &mut Loop,
        address: &str,
        on_message: impl FnMut(&mut Loop, &Socket, &[u8], SocketAddr) + 'static,
    ) -> io::Result<Socket> {
        let bind = |address: &str| {
            Listener::open_each(address, |it| Listener::bind_one(it, Protocol::Udp))
        };
        Socket::start(lp, address, bind, on_message)
    }

    /// `open` comes by the sockets for `address`.
    pub(crate) fn start(
        lp: &mut Loop,
        address: &str,
        open: impl FnOnce(&str) -> io::Result<Vec<Listener>>,
        on_message: impl FnMut(&mut Loop, &Socket, &[u8], SocketAddr) + 'static,
    ) -> io::Result<Socket> {
        // With several, an answer could leave from another than the one that was asked.
        if address.contains(',') {
            return Err(cannot_listen(
                &address,
                io::Error::other("a UDP socket takes one address"),
            ));
        }
        let listeners = open(address.trim().trim_start_matches("udp://"))?;
        let (sockets, mut started) = (listeners.into_iter().map(|it| it.socket).collect(), None);
        let handle = lp.add_source("UDP socket", |lp, handle| {
            let (callbacks, closed) =
                (lp.callback_queue().clone(), Latch::new(lp.callback_queue()));
            let (has_sent, is_closing) = Default::default();
            let shared = Shared { handle, callbacks, sockets, has_sent, is_closing, closed };
            Receiver::new(lp, started.insert(Socket(Rc::new(shared))).clone(), Box::new(on_message))
        })?;
        let socket = started.expect("`add_source` has called its closure");
        lp.set_label(handle, format!("the socket on udp://{}", socket.local_addr()));
        lp.mark_as_work(handle);
        Ok(socket)
    }

    /// The address that it is bound to, which tells the port if it was 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.each().next().expect("an address gives at least one socket").1
    }

    /// Sends one datagram now. It works after a [`close`](Self::close) too, for late answers.
    ///
    /// # Errors
    /// If the system does not take it: with `WouldBlock` if its buffer is full. Nothing is queued here.
    pub fn send_to(&self, message: impl AsRef<[u8]>, mut to: SocketAddr) -> io::Result<()> {
        let best = self.each().min_by_key(|(_, ours)| ours.is_ipv4() != to.is_ipv4());
        let (socket, ours) = best.ok_or(io::ErrorKind::NotConnected)?;
        if let (SocketAddr::V4(v4), true) = (to, ours.is_ipv6()) {
            to.set_ip(v4.ip().to_ipv6_mapped().into());
        }
        self.0.has_sent.set(true);
        socket.send_to(message.as_ref(), to).map(drop)
    }

    /// Takes no new datagrams, delivers those that are queued, and then calls `callback`. If another
    /// process holds the socket too, the queue is left to that one. The port is free once the last
    /// clone has been dropped.
    ///
    /// On Linux the sender of a refused one is told that the port is closed. But a socket on every
    /// interface that has sent anything only drops them, as it could not answer otherwise.
    pub fn close(&self, callback: impl FnOnce(&mut Loop) + 'static) {
        self.0.closed.on_open(|lp, ()| callback(lp));
        self.0.is_closing.set(true);
        self.0.callbacks.request_flush(self.0.handle.0);
    }

    /// Stops it from keeping the loop alive, and from holding a drain: for one that only sends, say.
    pub fn unref(&self, lp: &mut Loop) {
        lp.unref(self.0.handle);
    }

    pub(crate) fn handle(&self) -> Handle {
        self.0.handle
    }

    fn each(&self) -> impl Iterator<Item = (&UdpSocket, SocketAddr)> {
        self.0.sockets.iter().filter_map(|it| it.udp().zip(it.address.tcp()))
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Socket").field(&self.local_addr()).finish()
    }
}
