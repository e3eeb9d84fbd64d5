//! A certificate for the servers, and a client that trusts it.

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rustls::client::Resumption;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::client::Client;
use crate::rig::Rig;
use crate::tools::{OPENSSL, output_of};

const SELF_SIGNED: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
    -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

#[derive(Debug)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
    client: Arc<ClientConfig>,
}

impl Tls {
    pub fn create(rig: &Rig) -> Result<Tls> {
        let [certificate, key] = ["certificate.pem", "key.pem"].map(|name| rig.scratch(name));
        let mut openssl = OPENSSL.command();
        openssl.args(SELF_SIGNED.split(' ')).arg("-out").arg(&certificate);
        output_of(openssl.arg("-keyout").arg(&key))?;

        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(&certificate)?)?;
        #[allow(deprecated, reason = "the servers use ring too")]
        let provider = rustls::crypto::ring::default_provider();
        let mut client = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        client.resumption = Resumption::disabled();
        Ok(Tls { certificate, key, client: Arc::new(client) })
    }

    /// The first request makes the handshake, which is always a full one.
    pub fn connect(
        &self,
        address: SocketAddr,
    ) -> Result<Client<StreamOwned<ClientConnection, TcpStream>>> {
        let session = ClientConnection::new(self.client.clone(), address.ip().into())?;
        Ok(Client { stream: StreamOwned::new(session, Client::connect(address)?.stream) })
    }
}
