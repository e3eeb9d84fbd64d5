//! A connection that has switched to another protocol.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read, Write};

use mio::event::Source;
use mio::{Interest, Registry, Token};

use super::Transport;
use crate::event_loop::{AbortSignal, Exit, Loop, Ready};
use crate::stream::Charge;

/// A non-blocking socket that the server has handed over. See
/// [`Responder::upgrade`](crate::Responder::upgrade).
///
/// [`Duplex::new`](crate::Duplex::new) makes it a readable and a writable. To move its bytes
/// yourself, give it to [`Loop::register`], and read once without waiting for an event: what the client sent
/// behind its request is read first. The server's timeouts no longer apply, and the buffers that you
/// keep for it are yours to bound. A shutdown waits until it is dropped, so wind up on [`drain_signal`](Self::drain_signal).
///
/// If the request came over TLS then so does all that follows. TLS may hold the last of a write
/// while the socket is full, so call [`flush`](Write::flush) whenever it is writable.
pub struct Upgraded {
    pub(super) transport: Transport,
    unread: VecDeque<u8>,
    /// For what TLS holds.
    pub(super) charge: Charge,
    draining: AbortSignal,
    pub(super) forcing: AbortSignal,
    /// Its place on the server that accepted it.
    _place: Box<dyn Any>,
}

impl Upgraded {
    pub(crate) fn new(
        transport: Transport,
        unread: &[u8],
        charge: Charge,
        [draining, forcing]: [AbortSignal; 2],
        _place: Box<dyn Any>,
    ) -> Upgraded {
        Upgraded { transport, unread: unread.to_vec().into(), charge, draining, forcing, _place }
    }

    /// Fires when the server starts to close. It lasts as long as the server, so remove a listener
    /// when the connection ends.
    pub fn drain_signal(&self) -> AbortSignal {
        self.draining.clone()
    }

    /// Fires when the server's close is forced, and the socket should be dropped at once.
    pub fn force_signal(&self) -> AbortSignal {
        self.forcing.clone()
    }

    /// Like [`Loop::report_cut`], but any close of the server counts as a shutdown.
    pub fn report_cut(&self, lp: &mut Loop, what: impl fmt::Display) {
        lp.report_cut(what);
        if self.draining.is_aborted() || self.forcing.is_aborted() {
            lp.set_exit_code(Exit::FAILURE);
        }
    }

    /// Sends FIN, after `close_notify` if it speaks TLS. Reading on until EOF then makes a close
    /// that cannot reset what was written.
    pub fn shutdown_write(&mut self) -> io::Result<()> {
        self.with_transport(Transport::finish)
    }

    /// How many written bytes the peer has yet to acknowledge. Only Linux counts those that
    /// the kernel has.
    pub(super) fn unacknowledged_bytes(&self) -> u64 {
        self.transport.unacknowledged()
    }

    /// A read that asks the socket only while `ready` says that it may have input.
    pub(super) fn read_while(&mut self, buffer: &mut [u8], ready: &mut Ready) -> io::Result<usize> {
        if self.unread.is_empty() {
            return self.with_transport(|transport| transport.read_while(buffer, ready));
        }
        let count = self.unread.read(buffer)?;
        if self.unread.is_empty() {
            // The connection may last for days.
            self.unread.shrink_to_fit();
        }
        Ok(count)
    }

    /// Makes the close a reset, as a FIN would say that the output was whole.
    pub(super) fn mark_cut(&mut self) {
        self.transport.mark_cut();
        self.transport.socket.reset_on_close();
    }

    fn with_transport<T>(&mut self, action: impl FnOnce(&mut Transport) -> T) -> T {
        let result = action(&mut self.transport);
        self.charge.set(self.transport.held_bytes());
        result
    }

    fn source(&mut self) -> io::Result<&mut dyn Source> {
        self.transport.socket.as_source().ok_or(io::ErrorKind::Unsupported.into())
    }
}

impl Drop for Upgraded {
    fn drop(&mut self) {
        self.transport.notify_of_close();
    }
}

impl Read for Upgraded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_while(buffer, &mut Transport::readiness_unknown())
    }
}

impl Write for Upgraded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.with_transport(|transport| transport.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.with_transport(Transport::flush)
    }
}

impl Source for Upgraded {
    fn register(&mut self, poll: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        self.source()?.register(poll, token, interest)
    }

    fn reregister(&mut self, poll: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        self.source()?.reregister(poll, token, interest)
    }

    fn deregister(&mut self, poll: &Registry) -> io::Result<()> {
        self.source()?.deregister(poll)
    }
}

impl fmt::Debug for Upgraded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upgraded").finish_non_exhaustive()
    }
}
