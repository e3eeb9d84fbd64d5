//! HTTPS, by [`rustls`].
//!
//! It needs the Cargo [feature](crate#features) `tls`.
//!
//! Under a [`Lifecycle`](crate::Lifecycle), the setting [`TLS_CERT`](crate::Config::tls_cert) is all that
//! it takes. Without one, give each listener a [`Tls`]:
//!
//! ```no_run
//! use lastcall::tls::Tls;
//! use lastcall::{Limits, Listener, Loop, Router, Server};
//!
//! let mut lp = Loop::new()?;
//! let tls = Tls::from_files("fullchain.pem", "key.pem")?;
//! let listeners = Listener::bind("0.0.0.0:443")?.into_iter().map(|it| it.with_tls(&tls));
//! let routes = Router::new().get("/", |_, _, res| res.text("ok\n"));
//! Server::start(&mut lp, listeners.collect(), Limits::default(), routes)?;
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A handler finds the [`Session`], with the client's certificate, in
//! [`Request::connection`](crate::Request::connection).

mod der;
mod pem;
mod session;
mod unusable;

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

pub use pem::read_pem_files;
/// The version of rustls whose types this module takes.
pub use rustls;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;

use crate::Listener;
pub use crate::sockets::Session;
use crate::sockets::TlsConfig;
use crate::sockets::address::Scheme;

/// What ALPN may agree on, the best first.
const PROTOCOLS: [&[u8]; 2] = [b"http/1.1", b"http/1.0"];

type Loader = Arc<dyn Fn() -> io::Result<ServerConfig> + Send + Sync>;

/// A server's certificate and its other TLS settings. Clones are the same one, so a
/// [reload](Self::reload) reaches every listener that was given it.
#[derive(Clone)]
pub struct Tls {
    config: TlsConfig,
    loader: Option<Loader>,
}

impl Tls {
    /// TLS 1.2 and 1.3, with the certificate and key in these PEM files, which may be one file. It
    /// asks clients for no certificate.
    ///
    /// # Errors
    /// As for [`read_pem_files`].
    pub fn from_files(cert: impl Into<PathBuf>, key: impl Into<PathBuf>) -> io::Result<Tls> {
        let (cert, key) = (cert.into(), key.into());
        Tls::from_loader(move || {
            let builder = ServerConfig::builder_with_provider(provider());
            let builder =
                builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
            Ok(builder.with_no_client_auth().with_cert_resolver(read_pem_files(&cert, &key)?))
        })
    }

    /// A configuration of your own, which never changes. Its ALPN protocols are replaced with the
    /// ones that this server speaks.
    pub fn new(config: ServerConfig) -> Tls {
        Tls { config: TlsConfig::new(with_our_protocols(config)), loader: None }
    }

    /// Like [`new`](Self::new), but calls `load` for the configuration, now and at each
    /// [`reload`](Self::reload). This one lets in only clients that have a certificate from `ca.pem`:
    ///
    /// ```no_run
    /// use std::io::Error;
    /// use lastcall::tls::rustls::pki_types::{CertificateDer, pem::PemObject};
    /// use lastcall::tls::rustls::{RootCertStore, ServerConfig, server::WebPkiClientVerifier};
    /// use lastcall::tls::{Tls, provider, read_pem_files};
    ///
    /// let tls = Tls::from_loader(|| {
    ///     let mut roots = RootCertStore::empty();
    ///     let ca = CertificateDer::from_pem_file("ca.pem").map_err(Error::other)?;
    ///     roots.add(ca).map_err(Error::other)?;
    ///     let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
    ///     Ok(ServerConfig::builder_with_provider(provider())
    ///         .with_safe_default_protocol_versions()
    ///         .map_err(Error::other)?
    ///         .with_client_cert_verifier(clients.build().map_err(Error::other)?)
    ///         .with_cert_resolver(read_pem_files("cert.pem", "key.pem")?))
    /// })?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// Whatever `load` returns.
    pub fn from_loader(
        load: impl Fn() -> io::Result<ServerConfig> + Send + Sync + 'static,
    ) -> io::Result<Tls> {
        let first = Tls::new(load()?);
        Ok(Tls { loader: Some(Arc::new(load)), ..first })
    }

    /// Loads the configuration again, for the handshakes that begin from now on. Open connections
    /// are not touched. It does nothing for one that was made by [`new`](Self::new).
    ///
    /// # Errors
    /// If loading fails. The old configuration then stays.
    pub fn reload(&self) -> io::Result<()> {
        if let Some(load) = &self.loader {
            self.config.replace(with_our_protocols(load()?));
        }
        Ok(())
    }

    pub(crate) fn can_reload(&self) -> bool {
        self.loader.is_some()
    }
}

impl Listener {
    /// Makes it speak TLS, unless its address was written with `http://`.
    #[must_use]
    pub fn with_tls(mut self, tls: &Tls) -> Listener {
        if self.scheme != Some(Scheme::Http) {
            self.handshakes.tls = Some(tls.config.clone());
        }
        self
    }
}

/// A configuration that was written for another server may offer HTTP/2, and a browser would take it.
fn with_our_protocols(mut config: ServerConfig) -> ServerConfig {
    config.alpn_protocols = PROTOCOLS.map(Vec::from).into();
    config
}

/// The cryptography that this crate uses, which is ring's, for rustls's `builder_with_provider`.
/// The process's default would be ambiguous once another crate brought a second.
pub fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds much faster")]
    Arc::new(rustls::crypto::ring::default_provider())
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}
