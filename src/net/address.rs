//! The addresses that name listeners, as people write them.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::{fmt, io};

const UNIX: &str = "unix:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl Address {
    /// Reads what `Display` writes, or a port alone. It looks up no name.
    pub fn literal(text: &str) -> Option<Address> {
        if text.get(..UNIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(UNIX)) {
            let path = text[UNIX.len()..].trim_start();
            // As in a URL, `unix:///run/app.sock`.
            let path = if path.starts_with("///") { &path[2..] } else { path };
            return (!path.is_empty()).then(|| Address::Unix(path.into()));
        }
        let port_alone = || text.parse().ok().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
        text.parse().ok().or_else(port_alone).map(Address::Tcp)
    }

    pub fn tcp(&self) -> Option<SocketAddr> {
        match self {
            Address::Tcp(address) => Some(*address),
            Address::Unix(_) => None,
        }
    }

    /// Whether only this machine can reach it.
    pub fn is_local(&self) -> bool {
        self.tcp().is_none_or(|address| address.ip().is_loopback())
    }

    /// As the log names a listener.
    pub fn url(&self) -> String {
        format!("{}{self}", if self.tcp().is_some() { "http://" } else { "" })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Tcp(address) => address.fmt(f),
            Address::Unix(path) => write!(f, "{UNIX}{}", path.display()),
        }
    }
}

/// Checks the form of `addresses`, without looking up or binding anything.
pub(crate) fn are_well_formed(addresses: &str) -> bool {
    let has_host_and_port = |address: &str| {
        let is_name = |host: &str| !host.is_empty() && !host.contains([':', '/', ' ']);
        let parts = address.rsplit_once(':');
        parts.is_some_and(|(host, port)| is_name(host) && port.parse::<u16>().is_ok())
    };
    let each = split(addresses);
    !each.is_empty()
        && each.iter().all(|one| Address::literal(one).is_some() || has_host_and_port(one))
}

/// Whether all of `addresses` are TCP ones that only this machine could reach.
pub(crate) fn are_all_loopback(addresses: &str) -> bool {
    split(addresses).iter().all(|address| match Address::literal(address) {
        Some(address) => address.tcp().is_some_and(|address| address.ip().is_loopback()),
        None => address.to_ascii_lowercase().starts_with("localhost:"),
    })
}

pub(super) fn resolve_all(addresses: &str) -> io::Result<Vec<Address>> {
    if !are_well_formed(addresses) {
        let cause = "expected HOST:PORT, such as 127.0.0.1:3800 or [::]:3800, or unix:PATH";
        let cause = io::Error::new(io::ErrorKind::InvalidInput, cause);
        return Err(cannot_listen(&format_args!("{addresses:?}"), cause));
    }
    let each = split(addresses).into_iter();
    each.map(|one| resolve(one).map_err(|error| cannot_listen(&one, error))).collect()
}

pub(crate) fn cannot_listen(address: &dyn fmt::Display, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("cannot listen on {address}: {cause}"))
}

fn split(addresses: &str) -> Vec<&str> {
    addresses.split(',').map(str::trim).filter(|address| !address.is_empty()).collect()
}

/// Of a name's addresses, IPv4 is the one that every machine can bind and every client tries.
fn resolve(address: &str) -> io::Result<Address> {
    match Address::literal(address) {
        Some(address) => Ok(address),
        None => address
            .to_socket_addrs()?
            .min_by_key(SocketAddr::is_ipv6)
            .map(Address::Tcp)
            .ok_or(io::ErrorKind::AddrNotAvailable.into()),
    }
}
