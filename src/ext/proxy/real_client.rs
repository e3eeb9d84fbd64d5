//! Who a request is really from.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use super::ProxyHeader;
use crate::{Completion, Extensions, Request};

/// The client, as far as trusted proxies have named it, and otherwise the [peer](Request::peer).
///
/// It displays as in the access log: `192.0.2.1:50412`, `192.0.2.1` if its port is not known, or `-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RealClient {
    pub(super) ip: Option<IpAddr>,
    pub(super) port: Option<u16>,
    pub(super) is_https: bool,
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
        let lines = request.headers().filter(|(it, _)| it.eq_ignore_ascii_case("x-forwarded-host"));
        // The nearest proxy's word comes last.
        match lines.flat_map(|(_, value)| crate::syntax::list(value)).last() {
            Some(host) if RealClient::is_named_by_headers(request) => {
                std::str::from_utf8(host).ok()
            }
            _ => request.host(),
        }
    }

    fn find(request: &Extensions, connection: &Extensions, peer: Option<SocketAddr>) -> RealClient {
        request.get().map_or_else(|| RealClient::of_connection(connection, peer), |client| *client)
    }

    /// Before any header is looked at.
    pub(super) fn of_connection(connection: &Extensions, peer: Option<SocketAddr>) -> RealClient {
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
