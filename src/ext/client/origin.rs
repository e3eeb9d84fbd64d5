//! The part of a URL that says where to connect.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use super::ClientError;
use super::ClientErrorKind::{InvalidRequest, TlsUnavailable};
use crate::proto::syntax::{ByteSet, decimal};

static NAME: ByteSet = ByteSet::alphanumeric_and(b"-._");

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Origin {
    pub is_https: bool,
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
        let is_https = scheme.eq_ignore_ascii_case("https");
        if !is_https && !scheme.eq_ignore_ascii_case("http") {
            return Err(invalid("the URL must start with http:// or https://"));
        }
        if is_https && !cfg!(feature = "tls") {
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
        let port = if port.is_empty() { Some(default_port(is_https)) } else { parse_port(port) };
        let port = port.ok_or_else(|| invalid("the URL's port is not from 1 to 65535"))?;
        let name = host_name(host)
            .ok_or_else(|| invalid("the URL's host is not an ASCII name or an IP address"))?;
        Ok((Origin { is_https, name: name.to_ascii_lowercase(), port }, target))
    }

    /// The address, if the URL gave one in place of a name.
    pub fn ip(&self) -> Option<IpAddr> {
        self.name.parse().ok()
    }

    /// As the Host header has it.
    pub fn authority(&self) -> String {
        let Origin { name, port, is_https } = self;
        let host = if name.contains(':') { format!("[{name}]") } else { name.clone() };
        if *port == default_port(*is_https) { host } else { format!("{host}:{port}") }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.is_https { "https" } else { "http" }, self.authority())
    }
}

fn default_port(is_https: bool) -> u16 {
    if is_https { 443 } else { 80 }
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
