//! An HTTP/1.1 client on the same loop, with a bound on every wait.
//!
//! It needs the Cargo [feature](crate#features) `client`.
//!
//! ```no_run
//! use lastcall::client::{Client, ClientLimits};
//! use lastcall::{Loop, Router};
//!
//! let lp = Loop::new()?;
//! let client = Client::new(ClientLimits::default());
//! client.resolve(&lp, "http://prices.internal")?;
//!
//! let routes = Router::new().get("/price", move |lp, _req, res| {
//!     // The request's deadline, or its client hanging up, ends the call too.
//!     let call = client.get("http://prices.internal/today").signal(&res.signal());
//!     call.send(lp, |_, outcome| match outcome {
//!         Ok(response) => res.status(response.status()).json(response.into_body()),
//!         Err(error) => res.error(error.to_http()),
//!     });
//! });
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `https` URLs need the crate's `tls` feature.

mod call;
mod dial;
mod dns;
mod endpoint;
mod error;
mod exchange;
mod host;
mod idle;
mod inbound;
#[cfg(feature = "json")]
mod json;
mod limits;
mod origin;
mod outbound;
mod request;
mod response;
mod stream;
#[cfg(feature = "tls")]
mod tls;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::net::SocketAddr;
use std::rc::Rc;

pub use endpoint::Endpoint;
pub use error::{ClientError, ClientErrorKind};
pub use limits::ClientLimits;
pub use request::RequestBuilder;
pub use response::Response;
pub use stream::{Call, CallListener};

use crate::Loop;
use crate::pool::Pool;
use crate::util::Moment;
use dns::Resolver;
use host::Host;
use origin::Origin;

/// Makes calls on one loop, and keeps their connections for later ones. Clones are the same client.
///
/// A call in progress keeps the loop alive, and an idle connection does not. A call is sent a
/// second time only if its method is idempotent and a kept connection ended with no answer, and never
/// if its body is streamed or it was half-closed.
///
/// A server may answer an upload without reading it, and then close with no warning. So after a request
/// with a body, the connection is kept only for a 2xx to a POST, PUT or PATCH of at most 32 KiB.
#[derive(Clone)]
pub struct Client {
    shared: Rc<Shared>,
    hosts: Rc<RefCell<Vec<Rc<Host>>>>,
}

/// What all of a client's hosts go by.
struct Shared {
    limits: ClientLimits,
    resolver: Option<Resolver>,
    #[cfg(feature = "tls")]
    trust: tls::Trust,
    sends_proxy_header: Cell<bool>,
    /// All calls read into this, one at a time.
    read_buffer: Cell<Vec<u8>>,
}

impl Shared {
    #[cfg_attr(not(feature = "tls"), expect(unused_variables, reason = "no origin is https"))]
    fn new(limits: ClientLimits, resolver: Option<Resolver>, needs_roots: bool) -> Rc<Shared> {
        Rc::new(Shared {
            limits,
            resolver,
            #[cfg(feature = "tls")]
            trust: if needs_roots { tls::Trust::load() } else { tls::Trust::nobody() },
            sends_proxy_header: Cell::new(false),
            read_buffer: Cell::default(),
        })
    }
}

impl Client {
    /// With the `tls` feature this reads the system's root certificates, so make it at start-up.
    ///
    /// It starts no thread, so it can call only IP addresses and the names given to
    /// [`resolve`](Self::resolve) or [`resolve_to`](Self::resolve_to).
    pub fn new(limits: ClientLimits) -> Client {
        Client { shared: Shared::new(limits, None, true), hosts: Rc::default() }
    }

    /// Like [`new`](Self::new), but looks up any name on `pool`, and again once
    /// [`dns_ttl`](ClientLimits::dns_ttl) has passed. Calls use the old addresses until new ones
    /// have come, and also if the look-up fails.
    pub fn with_dns_pool(limits: ClientLimits, pool: &Pool) -> Client {
        let resolver = dns::resolver_on(pool.clone(), limits.dns_ttl);
        Client { shared: Shared::new(limits, Some(resolver), true), hosts: Rc::default() }
    }

    /// Checks `url`, and looks up its host for later calls. This blocks, so it is for start-up.
    ///
    /// # Errors
    /// If `url` cannot be called or its name has no address; and if the name would have to be
    /// looked up while the loop is running.
    pub fn resolve(&self, lp: &Loop, url: &str) -> Result<(), ClientError> {
        let (origin, _) = Origin::split(url)?;
        if origin.ip().is_some() {
            return Ok(());
        }
        if lp.is_running() {
            return Err(ClientErrorKind::Dns.because("Client::resolve would block a running loop"));
        }
        let addresses = dns::look_up(&origin)?;
        self.pin(origin, addresses, lp.clock.read().after(self.shared.limits.dns_ttl));
        Ok(())
    }

    /// Sends calls for the scheme, host and port of `url` to `addresses`, with no look-up. The
    /// Host header and the certificate still go by the URL.
    ///
    /// # Errors
    /// If `url` cannot be called, or `addresses` is empty.
    pub fn resolve_to(&self, url: &str, addresses: &[SocketAddr]) -> Result<(), ClientError> {
        let (origin, _) = Origin::split(url)?;
        if addresses.is_empty() {
            return Err(ClientErrorKind::Dns.because("Client::resolve_to was given no address"));
        }
        self.pin(origin, addresses.to_vec(), Moment::NEVER);
        Ok(())
    }

    /// Makes new https connections with `config`, in place of the system's root certificates. This
    /// is the way to trust a private authority, or to show a client certificate.
    #[cfg(feature = "tls")]
    pub fn use_tls_config(&self, config: rustls::ClientConfig) {
        self.shared.trust.replace(config);
    }

    /// Begins each new connection with a PROXY protocol header that names no client, as a proxy's
    /// health check does. It is for a server that [expects one](crate::Listener::with_proxy_protocol).
    pub fn send_proxy_header(&self) {
        self.shared.sends_proxy_header.set(true);
    }

    /// Begins a request. Whatever cannot stand in the URL's path or query, such as a space, is
    /// escaped, and the method is put in upper case.
    pub fn request(&self, method: &str, url: &str) -> RequestBuilder {
        RequestBuilder::new(self, method, url)
    }

    /// Begins a GET.
    pub fn get(&self, url: &str) -> RequestBuilder {
        self.request("GET", url)
    }

    /// Begins a POST.
    pub fn post(&self, url: &str) -> RequestBuilder {
        self.request("POST", url)
    }

    fn host(&self, origin: Origin) -> Rc<Host> {
        Host::among(&mut self.hosts.borrow_mut(), &self.shared, origin)
    }

    fn pin(&self, origin: Origin, addresses: Vec<SocketAddr>, fresh_until: Moment) {
        let host = self.host(origin);
        host.is_pinned.set(true);
        host.addresses.set(addresses, fresh_until);
    }
}

/// Whether `url` is one that a client could call, with no look-up.
#[cfg(feature = "report")]
pub(crate) fn check_url(url: &str) -> Result<(), ClientError> {
    Origin::split(url).map(drop)
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("limits", &self.shared.limits).finish_non_exhaustive()
    }
}
