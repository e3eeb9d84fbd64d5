//! A connection that has switched to another protocol.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read, Write};
use std::rc::Rc;

use mio::event::Source;
use mio::{Interest, Registry, Token};

use crate::http::server::Outbox;
use crate::http::socket::Socket;
use crate::{AbortSignal, Guard, Loop};

pub(in crate::http) type OnUpgraded = Box<dyn FnOnce(&mut Loop, Upgraded)>;

/// A non-blocking socket that the server has handed over. See
/// [`Responder::upgrade`](crate::Responder::upgrade).
///
/// Give it to [`Loop::register`], and read once without waiting for an event: what the client sent
/// behind its request is read first. The server's timeouts and its limit on connections no longer
/// apply. A shutdown waits until it is dropped, so wind up on [`drain_signal`](Self::drain_signal).
pub struct Upgraded {
    socket: Socket,
    unread: VecDeque<u8>,
    outbox: Rc<Outbox>,
    _work: Guard,
}

impl Upgraded {
    pub(in crate::http) fn new(
        socket: Socket,
        unread: Vec<u8>,
        outbox: &Rc<Outbox>,
        work: Guard,
    ) -> Upgraded {
        outbox.upgrade_began();
        Upgraded { socket, unread: unread.into(), outbox: outbox.clone(), _work: work }
    }

    /// Fires when the server starts to close. It lasts as long as the server, so remove a listener
    /// when the connection ends.
    pub fn drain_signal(&self) -> AbortSignal {
        self.outbox.draining.signal()
    }

    /// Fires when the server's close is forced, and the socket should be dropped at once.
    pub fn force_signal(&self) -> AbortSignal {
        self.outbox.forcing.signal()
    }

    /// Sends FIN. Reading on until EOF then makes a close that cannot reset what was written.
    pub fn shutdown_write(&mut self) -> io::Result<()> {
        self.socket.send_fin()
    }

    /// How many written bytes the peer has yet to acknowledge. Always 0 except on Linux.
    pub fn unacknowledged_bytes(&self) -> u64 {
        self.socket.unacknowledged().into()
    }

    fn source(&mut self) -> io::Result<&mut dyn Source> {
        self.socket.as_source().ok_or(io::ErrorKind::Unsupported.into())
    }
}

impl Drop for Upgraded {
    fn drop(&mut self) {
        self.outbox.upgrade_ended();
    }
}

impl Read for Upgraded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            return self.socket.read(buffer);
        }
        let count = self.unread.read(buffer)?;
        if self.unread.is_empty() {
            // The connection may last for days.
            self.unread.shrink_to_fit();
        }
        Ok(count)
    }
}

impl Write for Upgraded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.send(bytes, &[])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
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
