//! A listening socket, and what this process may do to it.
//!
//! Every copy of a descriptor is the same socket. Making it refuse, or removing its file, does so
//! for all the processes that hold it, and is for the last of them alone.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mio::net::{TcpListener, UnixListener};

use super::Address;
use super::socket_file::{self, SocketFile};
use crate::event_loop::Watch;
use crate::http::socket::Socket;
use crate::{Loop, sys};

/// The kernel caps it at `net.core.somaxconn`, whose default is the same.
const BACKLOG: i32 = 4096;

/// A handshake that never leaves the machine needs only to be scheduled.
const LOCAL_HANDSHAKE: Duration = Duration::from_millis(20);

/// Who made a listener. It stays the same through every handover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// This process or a predecessor, which asked for this address. Its port may be 0.
    Bound(Address),
    /// A supervisor, which keeps a copy for the next process.
    Supervisor,
}

/// Where a listener stands in a handover.
#[derive(Clone, Copy)]
pub(crate) enum Tenure {
    /// Still the predecessor's. A server that is waiting to accept on it leaves its watch here.
    Promised(Option<Watch>),
    Held,
    HandedOver,
}

enum Accepting {
    Tcp(TcpListener),
    Unix(UnixListener),
}

pub(crate) struct Endpoint {
    socket: Accepting,
    pub address: Address,
    pub origin: Origin,
    file: Option<SocketFile>,
    /// Not a `Cell`, so that a listener can be bound on one thread and served on another.
    tenure: Mutex<Tenure>,
}

impl Endpoint {
    pub(super) fn bind(wanted: &Address) -> io::Result<Endpoint> {
        let socket = match wanted {
            Address::Tcp(address) => Accepting::Tcp(TcpListener::bind(*address)?),
            Address::Unix(path) => Accepting::Unix(socket_file::bind(path)?),
        };
        let endpoint = Endpoint::new(socket, Origin::Bound(wanted.clone()), Tenure::Held)?;
        sys::set_backlog(endpoint.as_fd(), BACKLOG)?;
        Ok(endpoint)
    }

    pub(super) fn adopt(socket: OwnedFd, origin: Origin, tenure: Tenure) -> io::Result<Endpoint> {
        if !sys::inherit::is_stream_listener(socket.as_fd()) {
            return Err(io::Error::other("it is not a listening stream socket"));
        }
        let socket = std::net::TcpListener::from(socket);
        socket.set_nonblocking(true)?;
        let socket = match socket.local_addr() {
            Ok(_) => Accepting::Tcp(TcpListener::from_std(socket)),
            Err(_) => Accepting::Unix(UnixListener::from_std(OwnedFd::from(socket).into())),
        };
        Endpoint::new(socket, origin, tenure)
    }

    fn new(socket: Accepting, origin: Origin, tenure: Tenure) -> io::Result<Endpoint> {
        let (address, file) = match &socket {
            Accepting::Tcp(socket) => {
                sys::set_no_delay(socket.as_fd())?;
                (Address::Tcp(socket.local_addr()?), None)
            }
            Accepting::Unix(socket) => match socket.local_addr()?.as_pathname() {
                Some(path) => (Address::Unix(path.into()), SocketFile::at(path)),
                None => (Address::Unix("(abstract)".into()), None),
            },
        };
        Ok(Endpoint { socket, address, origin, file, tenure: Mutex::new(tenure) })
    }

    /// Whether it is what a call of `bind` for `wanted` is after.
    pub(super) fn stands_for(&self, wanted: &Address) -> bool {
        self.address == *wanted || matches!(&self.origin, Origin::Bound(asked) if asked == wanted)
    }

    #[inline]
    pub(in crate::http) fn accept(&self) -> io::Result<(Socket, Option<SocketAddr>)> {
        let (stream, peer) = match &self.socket {
            Accepting::Tcp(socket) => socket.accept()?,
            Accepting::Unix(socket) => return Ok((Socket::Unix(socket.accept()?.0), None)),
        };
        if !sys::NO_DELAY_IS_INHERITED {
            // At worst small responses are a little late.
            let _ = stream.set_nodelay(true);
        }
        Ok((Socket::Tcp(stream), Some(peer)))
    }

    /// Whether accepting must wait. If so, [`take_over`](Self::take_over) resumes `watch`.
    pub(in crate::http) fn holds_back(&self, watch: Watch) -> bool {
        let Tenure::Promised(waiting) = &mut *self.tenure() else { return false };
        *waiting = Some(watch);
        true
    }

    pub fn is_promised(&self) -> bool {
        matches!(*self.tenure(), Tenure::Promised(_))
    }

    pub fn take_over(&self, lp: &mut Loop) {
        if let Tenure::Promised(Some(watch)) = std::mem::replace(&mut *self.tenure(), Tenure::Held)
        {
            lp.resume_next_turn(watch);
        }
    }

    pub fn hand_over(&self) {
        *self.tenure() = Tenure::HandedOver;
    }

    /// Whether another process goes on using it after we close our copy.
    pub(in crate::http) fn outlives_us(&self) -> bool {
        self.origin == Origin::Supervisor || !matches!(*self.tenure(), Tenure::Held)
    }

    /// Turns new clients away but keeps those in the queue, and says how long to go on accepting
    /// for handshakes that are already under way.
    pub(in crate::http) fn refuse_new_connections(&self, idle_grace: Duration) -> Duration {
        let refusing = match &self.socket {
            Accepting::Tcp(socket) => sys::refuse_new_connections(socket.as_fd()),
            Accepting::Unix(_) => self.file.as_ref().map_or(Ok(()), SocketFile::remove),
        };
        if let Err(error) = refusing {
            log::debug!("{} accepts until it closes: {error}", self.address);
        }
        if self.address.is_local() { LOCAL_HANDSHAKE } else { idle_grace }
    }

    fn tenure(&self) -> MutexGuard<'_, Tenure> {
        self.tenure.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AsFd for Endpoint {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.socket {
            Accepting::Tcp(socket) => socket.as_fd(),
            Accepting::Unix(socket) => socket.as_fd(),
        }
    }
}

/// For a listener that closes without a drain, as after a failed start.
impl Drop for Endpoint {
    fn drop(&mut self) {
        if let Some(file) = self.file.as_ref().filter(|_| !self.outlives_us()) {
            // At worst the next start finds it stale.
            let _ = file.remove();
        }
    }
}
