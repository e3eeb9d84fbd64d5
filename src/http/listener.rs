//! Listening sockets, and the addresses that name them.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::fd::AsFd;
use std::time::Duration;

use mio::net::TcpListener;

use super::socket::Socket;
use crate::sys;

/// The kernel caps it at `net.core.somaxconn`, whose default is the same.
const BACKLOG: i32 = 4096;

/// A handshake that never leaves the machine needs only to be scheduled.
const LOCAL_HANDSHAKE: Duration = Duration::from_millis(20);

/// A bound socket, for [`Server::start`](crate::Server::start).
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// Binds each of the comma-separated `addresses`: `127.0.0.1:3800`, `[::]:80`,
    /// `localhost:3800`, or a port alone, which is on 127.0.0.1. Port 0 picks a free one.
    ///
    /// A host name is looked up here and now, which blocks.
    ///
    /// # Errors
    /// The error names the address that failed. None stays bound.
    pub fn bind(addresses: &str) -> io::Result<Vec<Listener>> {
        let wanted = resolve_all(addresses)?;
        let dual_stack = |address: &SocketAddr| {
            address.is_ipv4() && wanted.contains(&(Ipv6Addr::UNSPECIFIED, address.port()).into())
        };
        let (maybe_covered, others): (Vec<SocketAddr>, _) =
            wanted.iter().partition(|address| address.port() != 0 && dual_stack(address));
        let mut bound = others.into_iter().map(Listener::open).collect::<io::Result<Vec<_>>>()?;
        // `[::]` usually takes its port for IPv4 as well, and then serves these already.
        for address in maybe_covered {
            match Listener::open(address) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                listener => bound.push(listener?),
            }
        }
        Ok(bound)
    }

    /// The address that it is bound to.
    ///
    /// # Errors
    /// If it is not a TCP listener.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }

    /// Checks the form of `addresses`, without looking up or binding anything.
    pub(crate) fn are_well_formed(addresses: &str) -> bool {
        let has_host_and_port = |address: &str| {
            let is_name = |host: &str| !host.is_empty() && !host.contains([':', '/', ' ']);
            let parts = address.rsplit_once(':');
            parts.is_some_and(|(host, port)| is_name(host) && port.parse::<u16>().is_ok())
        };
        let mut each = split(addresses).peekable();
        each.peek().is_some() && each.all(|one| literal(one).is_some() || has_host_and_port(one))
    }

    /// Whether only this machine could reach any of `addresses`.
    pub(crate) fn are_all_loopback(addresses: &str) -> bool {
        split(addresses).all(|address| match literal(address) {
            Some(address) => address.ip().is_loopback(),
            None => address.to_ascii_lowercase().starts_with("localhost:"),
        })
    }

    fn open(address: SocketAddr) -> io::Result<Listener> {
        let open = || {
            let socket = TcpListener::bind(address)?;
            sys::set_backlog(socket.as_fd(), BACKLOG)?;
            sys::set_no_delay(socket.as_fd())?;
            Ok(Listener { address: socket.local_addr()?, socket })
        };
        open().map_err(|error| cannot_listen(address, error))
    }

    pub(super) fn as_source(&mut self) -> &mut dyn mio::event::Source {
        &mut self.socket
    }

    #[inline]
    pub(super) fn accept(&self) -> io::Result<(Socket, Option<SocketAddr>)> {
        let (stream, peer) = self.socket.accept()?;
        if !sys::NO_DELAY_IS_INHERITED {
            // At worst small responses are a little late.
            let _ = stream.set_nodelay(true);
        }
        Ok((Socket::Tcp(stream), Some(peer)))
    }

    /// Turns new clients away but keeps those in the queue, and says how long to go on accepting
    /// for handshakes that are already under way.
    pub(super) fn refuse_new_connections(&self, idle_grace: Duration) -> Duration {
        if let Err(error) = sys::refuse_new_connections(self.socket.as_fd()) {
            log::debug!("{self} accepts until it closes: {error}");
        }
        if self.address.ip().is_loopback() { LOCAL_HANDSHAKE } else { idle_grace }
    }
}

impl std::fmt::Display for Listener {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "http://{}", self.address)
    }
}

fn split(addresses: &str) -> impl Iterator<Item = &str> {
    addresses.split(',').map(str::trim).filter(|address| !address.is_empty())
}

fn literal(address: &str) -> Option<SocketAddr> {
    let port_alone = || address.parse().ok().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    address.parse().ok().or_else(port_alone)
}

fn resolve_all(addresses: &str) -> io::Result<Vec<SocketAddr>> {
    if !Listener::are_well_formed(addresses) {
        let cause = "expected HOST:PORT, such as 127.0.0.1:3800 or [::]:3800";
        let cause = io::Error::new(io::ErrorKind::InvalidInput, cause);
        return Err(cannot_listen(format_args!("{addresses:?}"), cause));
    }
    split(addresses).map(|one| resolve(one).map_err(|error| cannot_listen(one, error))).collect()
}

/// Of a name's addresses, IPv4 is the one that every machine can bind and every client tries.
fn resolve(address: &str) -> io::Result<SocketAddr> {
    match literal(address) {
        Some(address) => Ok(address),
        None => address
            .to_socket_addrs()?
            .min_by_key(SocketAddr::is_ipv6)
            .ok_or(io::ErrorKind::AddrNotAvailable.into()),
    }
}

fn cannot_listen(address: impl std::fmt::Display, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("cannot listen on {address}: {cause}"))
}
