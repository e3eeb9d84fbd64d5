//! What the application can do with a connection.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use super::NetLimits;
use super::connection::{Activity, Connection};
use crate::stream::{Readable, StreamError, Writable};
use crate::wait::Latch;
use crate::{CloseTimeouts, Duplex, Guard, Loop, Upgraded, WriteError};

/// One connection: a [`Readable`] and a [`Writable`]. Clones are the same connection.
///
/// You *hold* it while you have a clone of it or of its [`output`](Self::output), as you must to
/// answer later. Its listeners are lent one, so they need not capture any. It is
/// [ended](Self::end) for you:
///
/// - once the peer has finished sending, if you do not hold it;
/// - once it has been quiet for `IDLE_GRACE_MS` in a server's drain, if you do not hold it;
/// - at its [timeout](Self::set_timeout).
///
/// A shutdown waits for it before resources close. So wind up, from [`on_drain`](Self::on_drain), a
/// connection that you hold or that is never quiet.
pub struct Socket(Rc<Connection>);

impl Socket {
    pub(super) fn new(
        lp: &mut Loop,
        socket: Upgraded,
        peer: Option<SocketAddr>,
        limits: &NetLimits,
        guard: Option<Guard>,
    ) -> io::Result<Socket> {
        let connection = Rc::new(Connection {
            duplex: Duplex::new(lp, socket, CloseTimeouts::default())?,
            peer,
            holders: Cell::new(0),
            idle_timeout: Cell::new(limits.idle_timeout),
            idle_grace: limits.idle_grace,
            activity: Cell::new(Activity::new(lp.now())),
            on_drain: Cell::new(None),
            guard: Cell::new(guard),
            closed: Latch::new(lp.callback_queue()),
        });
        let socket = Socket::hold(&connection);
        socket.0.duplex.on_event(move |lp, event| connection.on_event(lp, event));
        Ok(socket)
    }

    fn hold(connection: &Rc<Connection>) -> Socket {
        connection.holders.set(connection.holders.get() + 1);
        Socket(connection.clone())
    }

    /// What the peer sends. Use it to pause, or to pipe.
    pub fn input(&self) -> &Readable {
        self.0.duplex.input()
    }

    /// What is sent to the peer. Use it to wait for room, or as the end of a pipe.
    pub fn output(&self) -> Writable {
        self.0.duplex.output().lend(self.clone())
    }

    /// [`Readable::on_data`], with the socket.
    pub fn on_data(&self, mut listener: impl FnMut(&mut Loop, &Socket, &[u8]) + 'static) {
        let connection = self.0.clone();
        self.input().on_data(move |lp, _, data| listener(lp, &Socket::hold(&connection), data));
    }

    /// [`Readable::on_line`], with the socket.
    pub fn on_line(&self, mut listener: impl FnMut(&mut Loop, &Socket, &str) + 'static) {
        let connection = self.0.clone();
        self.input().on_line(move |lp, _, line| listener(lp, &Socket::hold(&connection), line));
    }

    /// [`Readable::on_end`], with the socket. The peer may still be waiting for an answer.
    pub fn on_end(&self, listener: impl FnOnce(&mut Loop, &Socket, io::Result<()>) + 'static) {
        let connection = self.0.clone();
        self.input().on_end(move |lp, ended| listener(lp, &Socket::hold(&connection), ended));
    }

    /// Calls `listener` once its server is closing, in place of any earlier listener. This is the time
    /// to say goodbye, or to [`end`](Self::end) it. Node's `drain` event is [`Writable::on_writable`].
    pub fn on_drain(&self, listener: impl FnOnce(&mut Loop, &Socket) + 'static) {
        let connection = Rc::downgrade(&self.0);
        let tell = move |lp: &mut Loop| {
            _ = connection.upgrade().map(|it| listener(lp, &Socket::hold(&it)))
        };
        self.0.on_drain.set(Some(Box::new(tell)));
        self.0.duplex.flush();
    }

    /// Calls `listener` once it has closed: with `Ok` if both sides ended in order.
    pub fn on_close(&self, listener: impl FnOnce(&mut Loop, io::Result<()>) + 'static) {
        self.0.closed.on_open(|lp, closed| listener(lp, closed.map_err(|it| it.duplicate())));
    }

    /// Queues all of `bytes`, or none of them.
    ///
    /// # Errors
    /// As for [`Writable::write`].
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
        self.0.duplex.output().write(bytes)
    }

    /// Sends what has been written, and then FIN. Its listener goes on hearing the peer until that
    /// ends too. In a drain or after its timeout, a peer that is silent for a second is not waited for.
    pub fn end(&self) {
        self.0.duplex.output().end();
    }

    /// Gives up on it. What is unread or unsent is lost.
    pub fn destroy(&self) {
        self.input().destroy();
        self.0.duplex.output().destroy();
    }

    /// Has it [ended](Self::end) once no byte has moved either way for this long. 5 minutes by default.
    pub fn set_timeout(&self, timeout: Option<Duration>) {
        self.0.idle_timeout.set(timeout);
        self.0.duplex.flush();
    }

    /// The peer's address, unless it is a Unix socket.
    pub fn remote_address(&self) -> Option<SocketAddr> {
        self.0.peer
    }

    /// Stops a [client](super::connect) from keeping the loop alive, and from holding a drain. That
    /// is for one that you close as a [resource](crate::Lifecycle::on_close).
    pub fn unref(&self) {
        drop(self.0.guard.take());
    }
}

impl Clone for Socket {
    fn clone(&self) -> Socket {
        Socket::hold(&self.0)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.0.holders.set(self.0.holders.get() - 1);
        if self.0.holders.get() == 0 {
            self.0.duplex.flush();
        }
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Socket").field(&self.0.peer).finish()
    }
}
