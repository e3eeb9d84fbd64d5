//! The addresses that name listeners, as people write them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::{fmt, io};

const UNIX: &str = "unix:";

/// What an address may begin with, to say whether it speaks TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Https,
    /// Only ever set by a server that speaks no HTTP.
    #[cfg(feature = "net")]
    Tcp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    /// A UDP socket's too.
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl Address {
    /// Reads what `Display` writes, or a port alone. It looks up no name.
    pub fn literal(text: &str) -> Option<Address> {
        if let Some(path) = after(UNIX, text).map(str::trim_start) {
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

    /// Whether a socket that is bound to `other` is the one that this address asks for.
    pub fn names(&self, other: &Address) -> bool {
        let wildcard_port =
            |it: &Address| it.tcp().filter(|it| it.ip().is_unspecified()).map(|it| it.port());
        self == other || wildcard_port(self).is_some_and(|port| wildcard_port(other) == Some(port))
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

/// One entry of a list of addresses.
pub(super) struct Wanted {
    pub scheme: Option<Scheme>,
    pub address: Address,
    /// The same place in the other version of IP, if the entry means both.
    pub twin: Option<SocketAddr>,
}

/// Checks the form of `addresses`, without looking up or binding anything.
pub(crate) fn are_well_formed(addresses: &str) -> bool {
    let has_host_and_port = |address: &str| {
        let is_name = |host: &str| !host.contains([':', '/', ' ']);
        let parts = address.rsplit_once(':');
        parts.is_some_and(|(host, port)| is_name(host) && port.parse::<u16>().is_ok())
    };
    let each = split(addresses);
    !each.is_empty()
        && each.iter().all(|(_, one)| Address::literal(one).is_some() || has_host_and_port(one))
}

/// Whether only this machine could reach any of `addresses`.
pub(crate) fn are_all_local(addresses: &str) -> bool {
    split(addresses).iter().all(|(_, address)| match Address::literal(address) {
        Some(address) => address.is_local(),
        None => after("localhost:", address).is_some(),
    })
}

/// Whether all of `addresses` are TCP ones that only this machine could reach.
pub(crate) fn are_all_loopback(addresses: &str) -> bool {
    let is_path = |(_, one): &(_, &str)| matches!(Address::literal(one), Some(Address::Unix(_)));
    are_all_local(addresses) && !split(addresses).iter().any(is_path)
}

/// Whether one of `addresses` is written with `https://`.
pub(crate) fn ask_for_tls(addresses: &str) -> bool {
    split(addresses).iter().any(|(scheme, _)| *scheme == Some(Scheme::Https))
}

pub(super) fn resolve_all(addresses: &str) -> io::Result<Vec<Wanted>> {
    if !are_well_formed(addresses) {
        let cause = "expected HOST:PORT, such as 127.0.0.1:3800 or [::]:3800, or unix:PATH";
        let cause = io::Error::new(io::ErrorKind::InvalidInput, cause);
        return Err(cannot_listen(&format_args!("{addresses:?}"), cause));
    }
    let each = split(addresses).into_iter();
    each.map(|(scheme, one)| resolve(scheme, one).map_err(|it| cannot_listen(&one, it))).collect()
}

/// The scheme that `addresses` give to a socket that someone else has bound to `bound`.
pub(crate) fn scheme_of(bound: &Address, addresses: &str) -> Option<Scheme> {
    let names_it = |one| {
        resolve(None, one).is_ok_and(|Wanted { address, twin, .. }| {
            address.names(bound) || twin.is_some_and(|twin| Address::Tcp(twin).names(bound))
        })
    };
    split(addresses).into_iter().find_map(|(scheme, one)| scheme.filter(|_| names_it(one)))
}

pub(crate) fn cannot_listen(address: &dyn fmt::Display, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("cannot listen on {address}: {cause}"))
}

fn split(addresses: &str) -> Vec<(Option<Scheme>, &str)> {
    addresses.split(',').map(str::trim).filter(|one| !one.is_empty()).map(take_scheme).collect()
}

fn take_scheme(address: &str) -> (Option<Scheme>, &str) {
    let (scheme, rest) = match (after("http://", address), after("https://", address)) {
        (Some(rest), _) => (Scheme::Http, rest),
        (_, Some(rest)) => (Scheme::Https, rest),
        _ => return (None, address),
    };
    (Some(scheme), rest.strip_suffix('/').unwrap_or(rest))
}

/// What follows `start` in `text`, if that begins with it in any letter case.
fn after<'a>(start: &str, text: &'a str) -> Option<&'a str> {
    let (found, rest) = text.split_at_checked(start.len())?;
    found.eq_ignore_ascii_case(start).then_some(rest)
}

fn resolve(scheme: Option<Scheme>, text: &str) -> io::Result<Wanted> {
    let (address, twin) = match (Address::literal(text), in_both_versions(text)) {
        (Some(address), _) => (address, None),
        (None, Some([first, twin])) => (Address::Tcp(first), Some(twin)),
        (None, None) => (Address::Tcp(look_up(text)?), None),
    };
    Ok(Wanted { scheme, address, twin })
}

/// `:PORT`, `*:PORT` and `localhost:PORT`. Browsers try both loopback addresses for `localhost`
/// whatever `/etc/hosts` says, so it is not looked up.
fn in_both_versions(text: &str) -> Option<[SocketAddr; 2]> {
    let (ips, port): ([IpAddr; 2], _) = match after(":", text).or(after("*:", text)) {
        // IPv6 first, as that one socket usually serves both.
        Some(port) => ([Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()], port),
        None => {
            ([Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()], after("localhost:", text)?)
        }
    };
    let port = port.parse().ok()?;
    Some(ips.map(|ip| SocketAddr::new(ip, port)))
}

/// Of a name's addresses, IPv4 is the one that every machine can bind and every client tries.
fn look_up(text: &str) -> io::Result<SocketAddr> {
    let found = text.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    found.ok_or(io::ErrorKind::AddrNotAvailable.into())
}
