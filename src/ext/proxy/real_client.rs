//! Who a request is really from.
//!
//! Each proxy adds the address of its own peer at the right of `X-Forwarded-For`. So the list is read
//! from the right, and only as long as a trusted proxy wrote it: the rest is the client's own choice.

use std::net::{IpAddr, SocketAddr};
use std::{fmt, str};

use super::{ProxyHeader, TrustedProxies};
use crate::syntax::list;
use crate::{Completion, Extensions, Request};

/// The client, as far as trusted proxies have named it, and otherwise the [peer](Request::peer).
///
/// It displays as in the access log: `192.0.2.1:50412`, `192.0.2.1` if its port is not known, or `-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RealClient {
    ip: Option<IpAddr>,
    port: Option<u16>,
    is_https: bool,
}

impl RealClient {
    /// The client of `request`.
    pub fn of(request: &Request) -> RealClient {
        RealClient::find(request.extensions(), request.connection(), request.peer())
    }

    /// The client of a request that has ended.
    pub fn of_completion(request: &Completion) -> RealClient {
        RealClient::find(&request.extensions(), &request.connection(), request.peer)
    }

    /// `None` on a Unix socket, unless a proxy has given an address.
    pub fn ip(&self) -> Option<IpAddr> {
        self.ip
    }

    /// Whether the client spoke TLS, to this server or to the proxy.
    pub fn is_https(&self) -> bool {
        self.is_https
    }

    /// Whether `request` came from a proxy whose headers are believed.
    pub(super) fn is_named_by_headers(request: &Request) -> bool {
        request.extensions().get::<RealClient>().is_some()
    }

    /// The host and port that the client named, which a trusted proxy may have moved out of `Host`.
    /// It is the client's text, so check it before you put it in a URL.
    pub fn host_asked_for<'a>(request: &'a Request) -> Option<&'a str> {
        // The nearest proxy's word comes last.
        let is_believed = RealClient::is_named_by_headers(request);
        match is_believed.then(|| entries(request, "x-forwarded-host").pop()).flatten() {
            Some(host) => str::from_utf8(host).ok(),
            None => request.host(),
        }
    }

    /// `None` if the request's headers are not to be believed.
    pub(super) fn of_headers(request: &Request, trusted: &TrustedProxies) -> Option<RealClient> {
        let mut client = RealClient::of_connection(request.connection(), request.peer());
        // Such a proxy passes on the headers of a client that it cannot name.
        let is_nameless =
            request.connection().get::<ProxyHeader>().is_some_and(|it| it.source.is_none());
        if is_nameless || !trusted.trusts_peer(client.ip) {
            return None;
        }
        let mut hops: usize = 0;
        for (ip, port) in entries(request, "x-forwarded-for").into_iter().rev().map_while(address) {
            (client.ip, client.port, hops) = (Some(ip), port, hops + 1);
            if !trusted.contains(ip) {
                break;
            }
        }
        // Some proxies add to this list too, and most keep one value in it.
        let schemes = entries(request, "x-forwarded-proto");
        if let Some(scheme) = schemes.get(schemes.len().saturating_sub(hops.max(1))) {
            client.is_https =
                [&b"https"[..], b"wss"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
        }
        Some(client)
    }

    fn find(request: &Extensions, connection: &Extensions, peer: Option<SocketAddr>) -> RealClient {
        request.get().map_or_else(|| RealClient::of_connection(connection, peer), |client| *client)
    }

    /// Before any header is looked at.
    fn of_connection(connection: &Extensions, peer: Option<SocketAddr>) -> RealClient {
        let header = connection.get::<ProxyHeader>().map(|it| *it).unwrap_or_default();
        let address = header.source.or(peer);
        #[cfg(feature = "tls")]
        let is_https = header.was_tls || connection.get::<crate::tls::Session>().is_some();
        #[cfg(not(feature = "tls"))]
        let is_https = header.was_tls;
        RealClient { ip: address.map(|it| it.ip()), port: address.map(|it| it.port()), is_https }
    }
}

impl fmt::Display for RealClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.ip, self.port) {
            (Some(ip), Some(port)) => SocketAddr::new(ip, port).fmt(f),
            (Some(ip), None) => ip.fmt(f),
            (None, _) => f.pad("-"),
        }
    }
}

/// Several lines of one name are one list.
fn entries<'a>(request: &'a Request, name: &str) -> Vec<&'a [u8]> {
    let lines = request.headers().filter(|(found, _)| found.eq_ignore_ascii_case(name));
    lines.flat_map(|(_, value)| list(value)).collect()
}

/// `192.0.2.1`, `192.0.2.1:443`, `2001:db8::1`, `[2001:db8::1]` or `[2001:db8::1]:443`.
fn address(entry: &[u8]) -> Option<(IpAddr, Option<u16>)> {
    let text = str::from_utf8(entry).ok()?.trim_matches('"');
    let (ip, port) = match text.parse::<SocketAddr>() {
        Ok(address) => (address.ip(), Some(address.port())),
        Err(_) => (text.trim_matches(['[', ']']).parse().ok()?, None),
    };
    Some((ip.to_canonical(), port))
}
