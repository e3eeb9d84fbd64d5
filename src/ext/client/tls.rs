//! Which servers an https call trusts.

use std::io;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

/// The system's root certificates, or why there are none. That matters only to an https call.
pub(super) struct Trust(Result<Arc<ClientConfig>, String>);

impl Trust {
    pub fn load() -> Trust {
        let found = rustls_native_certs::load_native_certs();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs);
        if roots.is_empty() {
            let advice = "install ca-certificates or set SSL_CERT_FILE";
            let cause = found.errors.first().map_or(advice.to_owned(), ToString::to_string);
            return Trust(Err(format!("there are no root certificates: {cause}")));
        }
        Trust(configure(roots).map(Arc::new).map_err(|error| error.to_string()))
    }

    pub fn session(&self, name: &str) -> io::Result<rustls::Connection> {
        let config = self.0.clone().map_err(io::Error::other)?;
        let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        ClientConnection::new(config, name).map(Into::into).map_err(io::Error::other)
    }
}

/// Names its provider, as the process's default is ambiguous once another crate brings a second.
fn configure(roots: RootCertStore) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds much faster")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
