//! Which servers an https call trusts.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use crate::sockets::Transport;

/// The most that a server may send in a handshake.
const MAX_HANDSHAKE_BYTES: u64 = 256 * 1024;

/// The system's root certificates, or why there are none. That matters only to an https call.
pub(super) struct Trust(RefCell<Result<Arc<ClientConfig>, String>>);

impl Trust {
    pub fn load() -> Trust {
        let found = rustls_native_certs::load_native_certs();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs);
        if roots.is_empty() {
            let advice = "install ca-certificates or set SSL_CERT_FILE";
            let cause = found.errors.first().map_or(advice.to_owned(), ToString::to_string);
            return Trust(Err(format!("there are no root certificates: {cause}")).into());
        }
        Trust(configure(roots).map(Arc::new).map_err(|error| error.to_string()).into())
    }

    pub fn nobody() -> Trust {
        Trust(Err("no root certificates were read".to_owned()).into())
    }

    pub fn replace(&self, config: ClientConfig) {
        *self.0.borrow_mut() = Ok(Arc::new(config));
    }

    /// Takes the handshake with the server called `name` as far as it will go, and says whether it
    /// is over.
    pub fn secure(&self, transport: &mut Transport, name: &str) -> io::Result<bool> {
        if !transport.is_encrypted() {
            transport.start_tls(self.session(name)?, &[])?;
        }
        let session = transport.shake_hands(MAX_HANDSHAKE_BYTES);
        Ok(session.inspect_err(|_| transport.abandon_tls())?.is_some())
    }

    fn session(&self, name: &str) -> io::Result<rustls::Connection> {
        let config = self.0.borrow().clone().map_err(io::Error::other)?;
        let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        ClientConnection::new(config, name).map(Into::into).map_err(io::Error::other)
    }
}

fn configure(roots: RootCertStore) -> Result<ClientConfig, rustls::Error> {
    let builder = ClientConfig::builder_with_provider(crate::tls::provider());
    let builder = builder.with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
