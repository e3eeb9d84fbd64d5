//! Listening sockets: bound here, or inherited from a supervisor or a predecessor.

mod address;
mod endpoint;
mod socket_file;

use std::net::{Ipv6Addr, SocketAddr};
use std::os::fd::{OwnedFd, RawFd};
use std::sync::Arc;
use std::{fmt, io};

pub(crate) use address::Address;
use address::cannot_listen;
pub(crate) use endpoint::{Endpoint, Origin, Tenure};

use crate::sys;

/// A bound socket, for [`Server::start`](crate::Server::start).
pub struct Listener(pub(crate) Arc<Endpoint>);

impl Listener {
    /// Binds each of the comma-separated `addresses`: `127.0.0.1:3800`, `[::]:80`,
    /// `localhost:3800`, `unix:/run/app.sock`, or a port alone, which is on 127.0.0.1. Port 0
    /// picks a free one.
    ///
    /// A host name is looked up here and now, which blocks. A socket file that nothing listens on
    /// is replaced, and the new one is removed when the listener closes.
    ///
    /// # Errors
    /// The error names the address that failed. None stays bound.
    pub fn bind(addresses: &str) -> io::Result<Vec<Listener>> {
        Listener::claim_or_bind(addresses, &mut Vec::new())
    }

    /// The address that it is bound to.
    ///
    /// # Errors
    /// If it is not a TCP listener.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        let not_tcp = || io::Error::new(io::ErrorKind::Unsupported, "not a TCP listener");
        self.0.address.tcp().ok_or_else(not_tcp)
    }

    /// Like [`bind`](Self::bind), but takes what it can out of `inherited`.
    pub(crate) fn claim_or_bind(
        addresses: &str,
        inherited: &mut Vec<Listener>,
    ) -> io::Result<Vec<Listener>> {
        let wanted = address::resolve_all(addresses)?;
        // `[::]` usually takes its port for IPv4 as well, and then serves these already.
        let may_be_covered = |address: &&Address| {
            address.tcp().is_some_and(|address| {
                let dual_stack = Address::Tcp((Ipv6Addr::UNSPECIFIED, address.port()).into());
                address.is_ipv4() && address.port() != 0 && wanted.contains(&dual_stack)
            })
        };
        let others = wanted.iter().filter(|address| !may_be_covered(address));
        let mut bound = Vec::new();
        for address in others.chain(wanted.iter().filter(may_be_covered)) {
            match Listener::open(address, inherited) {
                Err(e) if e.kind() == io::ErrorKind::AddrInUse && may_be_covered(&address) => {}
                listener => bound.push(listener?),
            }
        }
        Ok(bound)
    }

    /// Takes the descriptor that this process was started with as `number`.
    pub(crate) fn inherit(number: RawFd, origin: Origin, tenure: Tenure) -> io::Result<Listener> {
        let adopt = |socket: OwnedFd| Endpoint::adopt(socket, origin, tenure);
        match sys::inherit::take_descriptor(number).and_then(adopt) {
            Ok(endpoint) => Ok(Listener(Arc::new(endpoint))),
            Err(error) => Err(cannot_listen(&format_args!("inherited descriptor {number}"), error)),
        }
    }

    /// Checks the form of `addresses`, without looking up or binding anything.
    pub(crate) fn are_well_formed(addresses: &str) -> bool {
        address::are_well_formed(addresses)
    }

    /// Whether all of `addresses` are TCP ones that only this machine could reach.
    pub(crate) fn are_all_loopback(addresses: &str) -> bool {
        address::are_all_loopback(addresses)
    }

    fn open(address: &Address, inherited: &mut Vec<Listener>) -> io::Result<Listener> {
        if let Some(index) = inherited.iter().position(|one| one.0.stands_for(address)) {
            return Ok(inherited.remove(index));
        }
        let endpoint = Endpoint::bind(address).map_err(|error| cannot_listen(address, error))?;
        Ok(Listener(Arc::new(endpoint)))
    }
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.address.url())
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listener({self})")
    }
}
