//! What a listener's connections go through before their first request.

use std::any::Any;
use std::net::IpAddr;
use std::panic::RefUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;
#[cfg(feature = "tls")]
use std::sync::{Mutex, PoisonError};

/// In the order of its fields. A connection has its own copy, and takes each out as it ends.
#[derive(Clone, Default)]
pub(crate) struct Handshakes {
    pub preamble: Option<Arc<dyn Preamble>>,
    #[cfg(feature = "tls")]
    pub tls: Option<TlsConfig>,
}

impl Handshakes {
    pub fn has_tls(&self) -> bool {
        #[cfg(feature = "tls")]
        return self.tls.is_some();
        #[cfg(not(feature = "tls"))]
        false
    }

    /// Those of a new connection from `peer`, if it has any.
    pub fn for_peer(&self, peer: Option<IpAddr>) -> Option<Box<Handshakes>> {
        let mut own = self.clone();
        own.preamble.take_if(|preamble| !preamble.is_sent_by(peer));
        (own.preamble.is_some() || own.has_tls()).then(|| Box::new(own))
    }
}

/// A header in which a relay says whose connection it is passing on. See
/// [`Listener::with_preamble`](crate::Listener::with_preamble).
pub trait Preamble: Send + Sync + RefUnwindSafe {
    /// Whether a connection from `peer` must begin with one. A Unix socket has no address.
    fn is_sent_by(&self, peer: Option<IpAddr>) -> bool;

    /// The header at the start of `input`, or `None` if more must come first.
    ///
    /// # Errors
    /// What is wrong with it, which the client gets in a 400.
    fn parse(&self, input: &[u8]) -> Result<Option<ParsedPreamble>, &'static str>;
}

/// A whole preamble.
#[derive(Debug)]
pub struct ParsedPreamble {
    /// What it says, for the connection's extensions. Only the one who parsed it knows the type.
    pub value: Rc<dyn Any>,
    /// How many bytes of the input it takes.
    pub length: usize,
}

/// The configuration for the next handshake. Clones share it, so it can change under a listener.
#[cfg(feature = "tls")]
#[derive(Clone)]
pub(crate) struct TlsConfig(Arc<Mutex<Arc<rustls::ServerConfig>>>);

#[cfg(feature = "tls")]
impl TlsConfig {
    pub fn new(config: rustls::ServerConfig) -> TlsConfig {
        TlsConfig(Arc::new(Mutex::new(Arc::new(config))))
    }

    pub fn replace(&self, config: rustls::ServerConfig) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(config);
    }

    pub fn new_session(&self) -> std::io::Result<rustls::Connection> {
        let config = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        rustls::ServerConnection::new(config).map(Into::into).map_err(std::io::Error::other)
    }
}

/// What a TLS handshake has settled. It is in [`Request::connection`](crate::Request::connection)
/// for every request that came over TLS, and for no other.
#[cfg(feature = "tls")]
#[derive(Clone, Debug)]
pub struct Session {
    pub(crate) server_name: Option<Box<str>>,
    pub(crate) version: Option<rustls::ProtocolVersion>,
    pub(crate) client_chain: Vec<rustls::pki_types::CertificateDer<'static>>,
}

#[cfg(feature = "tls")]
impl Session {
    pub(super) fn of(connection: &rustls::Connection) -> Session {
        let server_name = match connection {
            rustls::Connection::Server(server) => server.server_name().map(Box::from),
            rustls::Connection::Client(_) => None,
        };
        let client_chain = connection.peer_certificates().unwrap_or_default().to_vec();
        Session { server_name, version: connection.protocol_version(), client_chain }
    }
}
