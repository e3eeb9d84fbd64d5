//! Being a proxy, and being behind one.
//!
//! It needs the Cargo [feature](crate#features) `proxy`.
//!
//! [`Proxy`] is a handler that forwards requests to another server.
//!
//! [`RealClient`] is the client behind a proxy, from `X-Forwarded-For` or the PROXY protocol.
//! Anyone can send either, so they are believed only from [`TrustedProxies`]. Under a
//! [`Lifecycle`](crate::Lifecycle), [`serve`](crate::Lifecycle::serve) takes those
//! from the settings. Without one:
//!
//! ```no_run
//! use lastcall::proxy::{RealClient, TrustedProxies};
//! use lastcall::{Loop, Router, Server};
//!
//! let mut lp = Loop::new()?;
//! let trusted: TrustedProxies = "10.0.0.0/8, ::1".parse()?;
//! let routes = Router::new().get("/ip", |_, req, res| res.text(RealClient::of(req).to_string()));
//! Server::listen(&mut lp, "[::]:3800", trusted.around(routes))?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! For the PROXY protocol, see [`Listener::with_proxy_protocol`].

mod boundary;
mod claims;
mod events;
mod failures;
mod handler;
mod hop;
mod limits;
mod protocol;
mod real_client;
mod relay;
mod request;
mod trusted;
mod tunnel;
mod upstream;

use std::net::IpAddr;
use std::rc::Rc;

pub use handler::Proxy;
pub use limits::ProxyLimits;
pub use protocol::ProxyHeader;
pub use real_client::RealClient;
pub use trusted::TrustedProxies;

pub use crate::connections_that_fit;
use crate::{Handler, Listener, ParsedPreamble, Plan, Preamble};

impl TrustedProxies {
    /// Reads `X-Forwarded-For` and `X-Forwarded-Proto` for `handler`, and for the access log. Put it
    /// around all else, so that it also sees the requests that something inside refuses.
    pub fn around<H: Handler>(&self, handler: H) -> impl Handler + use<H> {
        let trusted = self.clone();
        handler.on_head(move |_, head| {
            RealClient::of_headers(head, &trusted).inspect(|&it| head.extensions().insert(it));
            Plan::buffer()
        })
    }
}

impl Listener {
    /// Makes each connection from one of `proxies` begin with a PROXY protocol header, of version 1
    /// or 2, which comes before TLS. One that has none gets 400.
    ///
    /// Anyone else is served as a direct client, whose header would be a bad request.
    #[must_use]
    pub fn with_proxy_protocol(self, proxies: &TrustedProxies) -> Listener {
        self.with_preamble(proxies.clone())
    }
}

impl Preamble for TrustedProxies {
    fn is_sent_by(&self, peer: Option<IpAddr>) -> bool {
        self.trusts_peer(peer)
    }

    fn parse(&self, input: &[u8]) -> Result<Option<ParsedPreamble>, &'static str> {
        let parsed = protocol::parse(input)?;
        Ok(parsed.map(|(header, length)| ParsedPreamble { value: Rc::new(header), length }))
    }
}
