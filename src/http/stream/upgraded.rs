//! A connection that has switched to another protocol.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read, Write};
use std::rc::Rc;

use mio::event::Source;
use mio::{Interest, Registry, Token};

use crate::event_loop::{AbortSignal, Exit, Loop, Ready};
use crate::http::budget::{Charge, Holder};
use crate::http::outbox::{Command, DetachedWork};
use crate::net::Transport;
use crate::util::Key;

pub(in crate::http) type OnUpgraded = Box<dyn FnOnce(&mut Loop, Upgraded)>;

/// A non-blocking socket that the server has handed over. See
/// [`Responder::upgrade`](crate::Responder::upgrade).
///
/// Give it to [`Loop::register`], and read once without waiting for an event: what the client sent
/// behind its request is read first. The server's timeouts no longer apply, and the buffers that you
/// keep for it are yours to bound. A shutdown waits until it is dropped, so wind up on [`drain_signal`](Self::drain_signal).
///
/// If the request came over TLS then so does all that follows. TLS may hold the last of a write
/// while the socket is full, so call [`flush`](Write::flush) whenever it is writable.
pub struct Upgraded {
    transport: Transport,
    unread: VecDeque<u8>,
    work: DetachedWork,
    /// For what TLS holds.
    charge: Charge,
    pub(crate) holder: Rc<Holder>,
    key: Key,
}

impl Upgraded {
    pub(in crate::http) fn new(
        transport: Transport,
        unread: &[u8],
        work: DetachedWork,
    ) -> Upgraded {
        let holder = Rc::new(Holder::new(&work.outbox.budget));
        let key = work.outbox.upgraded.borrow_mut().insert(holder.clone());
        let charge = Charge::new(&work.outbox.budget);
        Upgraded { transport, unread: unread.to_vec().into(), work, charge, holder, key }
    }

    /// Fires when the server starts to close. It lasts as long as the server, so remove a listener
    /// when the connection ends.
    pub fn drain_signal(&self) -> AbortSignal {
        self.work.outbox.draining.signal()
    }

    /// Fires when the server's close is forced, and the socket should be dropped at once.
    pub fn force_signal(&self) -> AbortSignal {
        self.work.outbox.forcing.signal()
    }

    /// Like [`Loop::report_cut`], but any close of the server counts as a shutdown.
    pub fn report_cut(&self, lp: &mut Loop, what: impl fmt::Display) {
        lp.report_cut(what);
        if self.drain_signal().is_aborted() || self.force_signal().is_aborted() {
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
    pub fn unacknowledged_bytes(&self) -> u64 {
        self.transport.unacknowledged()
    }

    /// A read that asks the socket only while `ready` says that it may have input.
    pub(crate) fn read_while(&mut self, buffer: &mut [u8], ready: &mut Ready) -> io::Result<usize> {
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
        let outbox = &self.work.outbox;
        outbox.upgraded.borrow_mut().remove(self.key);
        outbox.command(Command::RoomWasMade);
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
