//! The part of a URL that says where to connect.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use super::ClientError;
use super::ClientErrorKind::{InvalidRequest, TlsUnavailable};
use crate::proto::syntax::{ByteSet, decimal};

static NAME: ByteSet = ByteSet::alphanumeric_and(b"-._");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    Http,
    Https,
}

impl Scheme {
    fn of(name: &str) -> Option<Scheme> {
        [Scheme::Http, Scheme::Https].into_iter().find(|it| name.eq_ignore_ascii_case(it.name()))
    }

    fn name(self) -> &'static str {
        if self == Scheme::Https { "https" } else { "http" }
    }

    fn default_port(self) -> u16 {
        if self == Scheme::Https { 443 } else { 80 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    pub scheme: Scheme,
    /// In lower case, and without the brackets of an IPv6 address.
    pub name: String,
    pub port: u16,
}

impl Origin {
    /// The origin of `url`, and its path and query. Errors do not quote it: it may hold a secret.
    pub fn split(url: &str) -> Result<(Origin, &str), ClientError> {
        let invalid = |cause| InvalidRequest.because(cause);
        let url = url.trim_ascii().split('#').next().unwrap_or_default();
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let scheme = Scheme::of(scheme)
            .ok_or_else(|| invalid("the URL must start with http:// or https://"))?;
        if scheme == Scheme::Https && !cfg!(feature = "tls") {
            return Err(TlsUnavailable.because("build lastcall with its `tls` feature"));
        }
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err(invalid("the URL has credentials; send an Authorization header instead"));
        }
        let (host, port) = match authority.rsplit_once(':') {
            Some(parts) if !authority.ends_with(']') => parts,
            _ => (authority, ""),
        };
        let port = if port.is_empty() { Some(scheme.default_port()) } else { parse_port(port) };
        let port = port.ok_or_else(|| invalid("the URL's port is not from 1 to 65535"))?;
        let name = host_name(host)
            .ok_or_else(|| invalid("the URL's host is not an ASCII name or an IP address"))?;
        Ok((Origin { scheme, name: name.to_ascii_lowercase(), port }, target))
    }

    /// The address, if the URL gave one in place of a name.
    pub fn ip(&self) -> Option<IpAddr> {
        self.name.parse().ok()
    }

    /// As the Host header has it.
    pub fn authority(&self) -> String {
        let Origin { name, port, scheme } = self;
        let host = if name.contains(':') { format!("[{name}]") } else { name.clone() };
        if *port == scheme.default_port() { host } else { format!("{host}:{port}") }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme.name(), self.authority())
    }
}

fn parse_port(digits: &str) -> Option<u16> {
    u16::try_from(decimal(digits.as_bytes())?).ok().filter(|&port| port != 0)
}

fn host_name(host: &str) -> Option<&str> {
    match host.strip_prefix('[') {
        Some(rest) => rest.strip_suffix(']').filter(|ip| ip.parse::<Ipv6Addr>().is_ok()),
        None => Some(host).filter(|name| !name.is_empty() && NAME.has_all(name.as_bytes())),
    }
}

#[cfg(test)]
mod tests {
    use super::Origin;

    #[test]
    fn urls_are_read_as_people_write_them() {
        for (url, origin, port, target) in [
            (" HTTP://Example.COM\n", "http://example.com", 80, ""),
            ("http://example.com:80?a=b:c@d#top", "http://example.com", 80, "?a=b:c@d"),
            ("http://user_db:/x", "http://user_db", 80, "/x"),
            ("http://[::1]/x", "http://[::1]", 80, "/x"),
            ("http://[::1]:8080/a://b", "http://[::1]:8080", 8080, "/a://b"),
        ] {
            let (found, rest) = Origin::split(url).unwrap();
            assert_eq!((&*found.to_string(), found.port, rest), (origin, port, target));
        }
    }
}
