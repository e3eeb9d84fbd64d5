//! HTTPS, by rustls.

use std::io::{self, Read, Write};
use std::sync::Arc;

use mio::net::TcpStream;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use super::transport::unless_blocked;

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

    pub fn session(&self, name: &str) -> io::Result<Session> {
        let config = self.0.clone().map_err(io::Error::other)?;
        let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        ClientConnection::new(config, name).map(Session).map_err(io::Error::other)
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

/// Each method gives `WouldBlock` when it needs more from the socket.
pub(super) struct Session(ClientConnection);

impl Session {
    pub fn shake_hands(&mut self, socket: &mut TcpStream) -> io::Result<()> {
        while self.0.is_handshaking() {
            self.0.complete_io(socket)?;
        }
        Ok(())
    }

    /// An end with no `close_notify` is an error, as anyone on the path could have forged it.
    ///
    /// `rustls::Stream` would not do: it reads nothing while a write is blocked, and a server may
    /// refuse an upload without reading it.
    pub fn read(&mut self, socket: &mut TcpStream, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(count) = unless_blocked(self.0.reader().read(buffer))? {
                return Ok(count);
            }
            self.0.read_tls(socket)?;
            self.0.process_new_packets().map_err(io::Error::other)?;
        }
    }

    pub fn send(
        &mut self,
        socket: &mut TcpStream,
        bytes: &[u8],
        sent: &mut usize,
    ) -> io::Result<()> {
        while self.0.wants_write() || *sent < bytes.len() {
            if self.0.wants_write() {
                self.0.write_tls(socket)?;
            } else {
                *sent += self.0.writer().write(&bytes[*sent..])?;
            }
        }
        Ok(())
    }
}
