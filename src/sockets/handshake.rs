//! What a listener's connections go through before their first request.

use std::any::Any;
use std::io;
use std::net::IpAddr;
use std::panic::RefUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;
#[cfg(feature = "tls")]
use std::sync::{Mutex, PoisonError};

use super::{InputBuffer, Transport};

/// The most that a client may send in a TLS handshake, and the same while the budget is full.
#[cfg(feature = "tls")]
const MAX_HANDSHAKE_BYTES: u64 = 64 * 1024;
#[cfg(feature = "tls")]
const SMALL_HANDSHAKE_BYTES: u64 = 8 * 1024;

/// The type of the record that begins TLS. No request begins with this byte.
#[cfg(feature = "tls")]
const HANDSHAKE_RECORD: u8 = 22;

pub(crate) enum Failure {
    /// The client has left a handshake out, and can be told so in plain HTTP.
    LeftOut(&'static str),
    Broken(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Broken(error)
    }
}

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

    /// Takes TLS's handshake as far as it will go, and gives its `Session` once it is over.
    #[cfg(feature = "tls")]
    pub fn secure(
        &self,
        transport: &mut Transport,
        input: &mut InputBuffer,
        is_short_of_memory: bool,
    ) -> Result<Option<Rc<dyn Any>>, Failure> {
        let Some(config) = &self.tls else { return Ok(None) };
        // A client that has yet to send anything costs no session.
        match input.unread() {
            _ if transport.is_encrypted() => {}
            [] => return Ok(None),
            hello @ [HANDSHAKE_RECORD, ..] => transport.start_tls(config.new_session()?, hello)?,
            _ => return Err(Failure::LeftOut("this port speaks HTTPS: use https://, not http://")),
        }
        input.discard();
        let most = if is_short_of_memory { SMALL_HANDSHAKE_BYTES } else { MAX_HANDSHAKE_BYTES };
        Ok(transport.shake_hands(most)?.map(|session| Rc::new(session) as _))
    }

    #[cfg(not(feature = "tls"))]
    pub fn secure(
        &self,
        _: &mut Transport,
        _: &mut InputBuffer,
        _: bool,
    ) -> Result<Option<Rc<dyn Any>>, Failure> {
        Ok(None)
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

    pub fn new_session(&self) -> io::Result<rustls::Connection> {
        let config = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        rustls::ServerConnection::new(config).map(Into::into).map_err(io::Error::other)
    }
}
