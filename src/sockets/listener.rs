//! A listening socket, and what this process may do to it.
//!
//! Every copy of a descriptor is the same socket. Making it refuse, or removing its file, does so
//! for all the processes that hold it, and is for the last of them alone.

use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use mio::net::{TcpListener, UnixListener};

use super::Preamble;
use super::address::{Address, Scheme, cannot_listen};
use super::handshake::Handshakes;
use super::socket::Socket;
use super::socket_file::{self, SocketFile};
use crate::event_loop::Watch;
use crate::sys;

/// The kernel caps it at `net.core.somaxconn`, whose default is the same.
const BACKLOG: i32 = 4096;

/// A bound socket, for [`Server::start`](crate::Server::start).
pub struct Listener {
    pub(crate) socket: Arc<ListeningSocket>,
    /// What its address was written with.
    pub(crate) scheme: Option<Scheme>,
    pub(crate) handshakes: Handshakes,
}

impl Listener {
    /// Binds each of the comma-separated `addresses`: `127.0.0.1:3800`, `[::]:80`,
    /// `localhost:3800`, `unix:/run/app.sock`, or a port alone, which is on 127.0.0.1. Port 0
    /// picks a free one. With `http://` in front an address never speaks TLS, and with `https://`
    /// it must be given a certificate before it is served.
    ///
    /// `:3800` is every interface, and `localhost` is both 127.0.0.1 and `::1`, on one port. Each
    /// leaves out IPv6 on a machine that has none. Any other host name is looked up here and now,
    /// which blocks. A socket file that nothing listens on is replaced, and the new one is removed
    /// when the listener closes.
    ///
    /// # Errors
    /// The error names the address that failed. None stays bound.
    pub fn bind(addresses: &str) -> io::Result<Vec<Listener>> {
        Listener::open_each(addresses, |address| Listener::bind_one(address, Protocol::Stream))
    }

    /// The address that it is bound to.
    ///
    /// # Errors
    /// If it is not a TCP listener.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        let not_tcp = || io::Error::new(io::ErrorKind::Unsupported, "not a TCP listener");
        self.socket.address.tcp().ok_or_else(not_tcp)
    }

    pub(crate) fn bind_one(address: &Address, protocol: Protocol) -> io::Result<Listener> {
        let bound = Kind::bind(address, protocol).and_then(Listener::new);
        bound.map_err(|error| cannot_listen(address, with_advice(address, error)))
    }

    /// Takes a socket that another process has bound. It starts out as shared.
    pub(crate) fn adopt(socket: OwnedFd) -> io::Result<Listener> {
        sys::set_nonblocking(socket.as_fd())?;
        let listener = Listener::new(Kind::adopt(socket)?)?;
        listener.socket.set_shared(true);
        Ok(listener)
    }

    fn new(kind: Kind) -> io::Result<Listener> {
        let (address, file) = match &kind {
            Kind::Tcp(socket) => {
                sys::set_no_delay(socket.as_fd())?;
                (Address::Tcp(socket.local_addr()?), None)
            }
            #[cfg(feature = "dgram")]
            Kind::Udp(socket) => (Address::Tcp(socket.local_addr()?), None),
            Kind::Unix(socket) => match socket.local_addr()?.as_pathname() {
                Some(path) => (Address::Unix(path.into()), SocketFile::at(path)),
                None => (Address::Unix("(abstract)".into()), None),
            },
        };
        let socket = Arc::new(ListeningSocket { kind, address, file, sharing: Mutex::default() });
        Ok(Listener { socket, scheme: None, handshakes: Handshakes::default() })
    }

    /// An address that says `https://` must never be served in the clear.
    pub(super) fn check_scheme(&self) -> io::Result<()> {
        if self.scheme == Some(Scheme::Https) && !self.handshakes.has_tls() {
            let cause = io::Error::new(io::ErrorKind::InvalidInput, "it has no certificate");
            return Err(cannot_listen(&format_args!("https://{}", self.socket.address), cause));
        }
        Ok(())
    }

    /// Has connections begin with `preamble`, which comes before TLS. A handler finds what it said in
    /// [`Request::connection`](crate::Request::connection).
    #[must_use]
    pub fn with_preamble(mut self, preamble: impl Preamble + 'static) -> Listener {
        self.handshakes.preamble = Some(Arc::new(preamble));
        self
    }
}

/// Adds what to do about the usual reasons for which a bind fails.
fn with_advice(address: &Address, error: io::Error) -> io::Error {
    let advice = match (address, error.kind()) {
        (Address::Tcp(_), io::ErrorKind::AddrInUse) => {
            "Stop the program that has this port, or choose another port"
        }
        (Address::Tcp(_), io::ErrorKind::AddrNotAvailable) => {
            "Choose an address of this machine, or 0.0.0.0 for all of them"
        }
        (Address::Tcp(tcp), io::ErrorKind::PermissionDenied) if tcp.port() < 1024 => {
            "Choose a port from 1024 up, or run with the privilege that lower ones need"
        }
        (Address::Unix(_), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
            "Choose a path in a folder that exists, and that this user may write to"
        }
        _ => return error,
    };
    io::Error::new(error.kind(), format!("{error}. {advice}"))
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.socket.address {
            address if self.handshakes.has_tls() => write!(f, "https://{address}"),
            #[cfg(feature = "net")]
            address @ Address::Tcp(_) if self.scheme == Some(Scheme::Tcp) => {
                write!(f, "tcp://{address}")
            }
            address @ Address::Tcp(_) => write!(f, "http://{address}"),
            address @ Address::Unix(_) => address.fmt(f),
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listener({self})")
    }
}

/// What comes to a socket: connections, or datagrams.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Stream,
    #[cfg(feature = "dgram")]
    Udp,
}

enum Kind {
    Tcp(TcpListener),
    Unix(UnixListener),
    /// It accepts nothing, but is inherited and handed over as the others are.
    #[cfg(feature = "dgram")]
    Udp(std::net::UdpSocket),
}

impl Kind {
    fn bind(address: &Address, protocol: Protocol) -> io::Result<Kind> {
        let kind = match (address, protocol) {
            (Address::Tcp(address), Protocol::Stream) => Kind::Tcp(TcpListener::bind(*address)?),
            (Address::Unix(path), Protocol::Stream) => Kind::Unix(socket_file::bind(path)?),
            #[cfg(feature = "dgram")]
            (address, Protocol::Udp) => {
                let address = address.tcp().ok_or(io::Error::other("UDP needs an IP address"))?;
                return sys::bind_udp(address).map(Kind::Udp);
            }
        };
        sys::set_backlog(kind.as_fd(), BACKLOG).map(|()| kind)
    }

    fn adopt(socket: OwnedFd) -> io::Result<Kind> {
        #[cfg(feature = "dgram")]
        if sys::inherit::is_for_datagrams(socket.as_fd()) {
            return Ok(Kind::Udp(socket.into()));
        }
        if !sys::inherit::is_stream_listener(socket.as_fd()) {
            return Err(io::Error::other("it is not a listening stream socket"));
        }
        let socket = std::net::TcpListener::from(socket);
        Ok(match socket.local_addr() {
            Ok(_) => Kind::Tcp(TcpListener::from_std(socket)),
            Err(_) => Kind::Unix(UnixListener::from_std(OwnedFd::from(socket).into())),
        })
    }

    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Kind::Tcp(socket) => socket.as_fd(),
            Kind::Unix(socket) => socket.as_fd(),
            #[cfg(feature = "dgram")]
            Kind::Udp(socket) => socket.as_fd(),
        }
    }
}

pub(crate) struct ListeningSocket {
    kind: Kind,
    pub address: Address,
    file: Option<SocketFile>,
    /// Not a `Cell`, so that a listener can be bound on one thread and served on another.
    sharing: Mutex<Sharing>,
}

#[derive(Default)]
pub(crate) struct Sharing {
    is_shared: bool,
    /// Its clients are left to the other process for now.
    pub is_paused: bool,
    /// The watch of an acceptor that has found it paused.
    pub waiting: Option<Watch>,
}

impl ListeningSocket {
    pub fn protocol(&self) -> Protocol {
        match self.kind {
            Kind::Tcp(_) | Kind::Unix(_) => Protocol::Stream,
            #[cfg(feature = "dgram")]
            Kind::Udp(_) => Protocol::Udp,
        }
    }

    #[cfg(feature = "dgram")]
    pub fn udp(&self) -> Option<&std::net::UdpSocket> {
        if let Kind::Udp(socket) = &self.kind { Some(socket) } else { None }
    }

    /// Whether another process goes on using it after we close our copy.
    pub fn is_shared(&self) -> bool {
        self.sharing().is_shared
    }

    pub fn set_shared(&self, is_shared: bool) {
        self.sharing().is_shared = is_shared;
    }

    /// Whether it is paused. If so, whoever ends the pause must resume `watch`.
    pub fn must_wait(&self, watch: Watch) -> bool {
        let mut sharing = self.sharing();
        sharing.waiting = sharing.is_paused.then_some(watch);
        sharing.is_paused
    }

    pub(super) fn accept(&self) -> io::Result<(Socket, Option<SocketAddr>)> {
        let (stream, peer) = match &self.kind {
            Kind::Tcp(socket) => socket.accept()?,
            Kind::Unix(socket) => return Ok((Socket::Unix(socket.accept()?.0), None)),
            #[cfg(feature = "dgram")]
            Kind::Udp(_) => return Err(io::ErrorKind::Unsupported.into()),
        };
        if !sys::NO_DELAY_IS_INHERITED {
            // At worst small responses are a little late.
            let _ = stream.set_nodelay(true);
        }
        Ok((Socket::Tcp(stream), Some(peer)))
    }

    /// Turns new clients away, but keeps those in the queue and the handshakes under way.
    pub(super) fn refuse_new_connections(&self) -> io::Result<()> {
        match &self.kind {
            Kind::Tcp(socket) => sys::refuse_new_connections(socket.as_fd()),
            _ => self.file.as_ref().map_or(Ok(()), SocketFile::remove),
        }
    }

    pub fn sharing(&self) -> MutexGuard<'_, Sharing> {
        self.sharing.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AsFd for ListeningSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.kind.as_fd()
    }
}

/// For a listener that closes without a drain, as after a failed start.
impl Drop for ListeningSocket {
    fn drop(&mut self) {
        if let Some(file) = self.file.as_ref().filter(|_| !self.is_shared()) {
            // At worst the next start finds it stale.
            let _ = file.remove();
        }
    }
}
