//! The clients' side of TLS.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};

#[derive(Clone)]
pub struct Tls(TlsConnector);

impl Tls {
    pub fn trusting(path: &Path) -> Result<Tls> {
        let mut roots = RootCertStore::empty();
        let read = CertificateDer::pem_file_iter(path);
        for certificate in read.with_context(|| format!("cannot read {}", path.display()))? {
            roots.add(certificate?)?;
        }
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds faster")]
        let builder =
            ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?;
        let config = builder.with_root_certificates(roots).with_no_client_auth();
        Ok(Tls(Arc::new(config).into()))
    }

    /// The inner error says how the connection ended. An untrusted certificate is the outer one.
    pub async fn shake_hands(&self, stream: TcpStream) -> Result<io::Result<TlsStream<TcpStream>>> {
        match self.0.connect("localhost".try_into()?, stream).await {
            Err(error) if error.get_ref().is_some_and(|it| it.is::<rustls::Error>()) => {
                Err(error).context("the TLS handshake failed")
            }
            result => Ok(result),
        }
    }
}
