//! Turning a list of addresses into listeners. One entry can need two sockets, for IPv4 and IPv6,
//! and one socket can serve two entries.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use super::Listener;
use super::address::{self, Address, Scheme, Wanted};

impl Listener {
    /// Like [`bind`](Self::bind), but `open` comes by the listener for each address.
    pub(crate) fn open_each(
        addresses: &str,
        mut open: impl FnMut(&Address) -> io::Result<Listener>,
    ) -> io::Result<Vec<Listener>> {
        let mut open = |scheme: Option<Scheme>, address: &Address| {
            open(address).map(|listener| Listener { scheme, ..listener })
        };
        let all = address::resolve_all(addresses)?;
        let (covered, first): (Vec<_>, _) = all.iter().partition(|one| may_be_covered(one, &all));

        let (mut bound, mut twins) = (Vec::new(), Vec::new());
        for one in [first, covered].concat() {
            match (open(one.scheme, &one.address), one.twin) {
                (Ok(listener), twin) => {
                    let twin = twin.map(|it| on_port_of(&listener, it.ip()));
                    twins.extend(twin.map(|twin| (one.scheme, twin)));
                    bound.push(listener);
                }
                (Err(e), _) if e.kind() == ErrorKind::AddrInUse && may_be_covered(one, &all) => {}
                (Err(e), Some(twin)) if is_not_on_this_machine(&e) => {
                    bound.push(open(one.scheme, &Address::Tcp(twin))?);
                }
                (Err(e), _) => return Err(e),
            }
        }
        // Last, so that a twin never takes an address that the list asks for by number.
        for (scheme, twin) in twins {
            match open(scheme, &Address::Tcp(twin)) {
                Ok(listener) => bound.push(listener),
                Err(e) if is_not_on_this_machine(&e) || bound.iter().any(|it| serves(it, twin)) => {
                }
                Err(e) => log::warn!("{e}"),
            }
        }
        Ok(bound)
    }
}

/// `[::]` usually takes its port for IPv4 as well, and then serves such an address already.
fn may_be_covered(one: &Wanted, all: &[Wanted]) -> bool {
    one.address.tcp().is_some_and(|address| {
        let dual_stack = Address::Tcp((Ipv6Addr::UNSPECIFIED, address.port()).into());
        let is_wanted = all.iter().any(|it| it.scheme == one.scheme && it.address == dual_stack);
        address.is_ipv4() && address.port() != 0 && is_wanted
    })
}

/// The port is the one that was bound, as the one that was asked for may be 0.
fn on_port_of(listener: &Listener, ip: IpAddr) -> SocketAddr {
    SocketAddr::new(ip, listener.socket.address.tcp().map_or(0, |bound| bound.port()))
}

fn serves(listener: &Listener, address: SocketAddr) -> bool {
    listener.socket.address.tcp().is_some_and(|bound| {
        bound == address || bound == (Ipv6Addr::UNSPECIFIED, address.port()).into()
    })
}

/// Systems have several errors for "no IPv6 here", and Rust has no name for some. So this names
/// the errors that mean something else.
fn is_not_on_this_machine(error: &io::Error) -> bool {
    !matches!(error.kind(), ErrorKind::AddrInUse | ErrorKind::PermissionDenied)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_with_no_ipv6_gets_the_ipv4_address_alone() {
        let ipv4_only = |address: &Address| match address.tcp() {
            Some(SocketAddr::V4(_)) => {
                Listener::bind_one(address, crate::sockets::Protocol::Stream)
            }
            _ => Err(io::Error::from_raw_os_error(libc::EAFNOSUPPORT)),
        };
        for (written, ip) in [(":0", "0.0.0.0"), ("localhost:0", "127.0.0.1")] {
            let bound = Listener::open_each(written, ipv4_only).unwrap();
            let bound = bound.iter().map(|it| it.local_addr().unwrap().ip().to_string());
            assert_eq!(Vec::from_iter(bound), [ip]);
        }
    }
}
