//! A certificate chain and its key, from PEM files as people have them.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ResolvesServerCert;
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};

use crate::secrets;

const MAX_FILE_BYTES: u64 = 1 << 20;

const BEGIN: &str = "-----BEGIN ";

/// Reads a certificate chain and its private key, for a `ServerConfig`'s `with_cert_resolver`.
///
/// The two may be in one file, and the chain in any order. The key may be PKCS#8, PKCS#1 or SEC1,
/// and must not be encrypted. From then on, no [`Files`](crate::files::Files) serves it.
///
/// # Errors
/// The error names the file and what is wrong with it, such as a key that is another certificate's.
pub fn read_pem_files(
    cert: impl AsRef<Path>,
    key: impl AsRef<Path>,
) -> io::Result<Arc<dyn ResolvesServerCert>> {
    let cert_file = PemFile::read("certificate", cert.as_ref())?;
    let key_file = PemFile::read("key", key.as_ref())?;
    let (mut chain, key) = (cert_file.chain()?, key_file.key()?);
    let Some(own) = chain.iter().position(|certificate| is_for(certificate, &*key)) else {
        let cert = cert_file.path.display();
        return Err(key_file.fault(format_args!("does not match the certificate in {cert}")));
    };
    // Clients take the first for the server's own, and put the rest in order themselves.
    chain[..=own].rotate_right(1);
    Ok(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key))))
}

/// rustls's own check cannot read a version 1 certificate, which is what `openssl x509 -req` long
/// made. Every version has the public key's bytes in it as they are.
fn is_for(certificate: &CertificateDer, key: &dyn SigningKey) -> bool {
    let public = key.public_key();
    public.is_some_and(|public| certificate.windows(public.len()).any(|it| it == &*public))
}

struct PemFile<'a> {
    role: &'static str,
    path: &'a Path,
    text: String,
}

impl<'a> PemFile<'a> {
    fn read(role: &'static str, path: &'a Path) -> io::Result<PemFile<'a>> {
        if path.to_string_lossy().contains(BEGIN) {
            // Not quoted, since it may be the key.
            let message = format!("the {role} must be the path of a PEM file, not the PEM itself");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        let (mut file, mut bytes) = (PemFile { role, path, text: String::new() }, Vec::new());
        File::open(path)
            .and_then(|it| it.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| {
                io::Error::new(error.kind(), file.fault(format_args!("cannot be read: {error}")))
            })?;
        // A section must begin a line. A byte order mark gets in its way, and so do indentation, and
        // `cat` after a file with no last line feed.
        let text = String::from_utf8_lossy(&bytes).replace(BEGIN, &format!("\n{BEGIN}"));
        file.text = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
        if file.text.contains("PRIVATE KEY-----") {
            secrets::keep_path(path);
            secrets::keep_contents(&bytes);
        }
        if bytes.len() as u64 > MAX_FILE_BYTES {
            Err(file.fault(format_args!("is over {MAX_FILE_BYTES} bytes")))
        } else if file.text.trim().is_empty() {
            Err(file.fault("is empty"))
        } else if !file.text.contains(BEGIN) {
            Err(file.fault("is not PEM text: if it is DER or PKCS#12, convert it with openssl"))
        } else {
            Ok(file)
        }
    }

    fn chain(&self) -> io::Result<Vec<CertificateDer<'static>>> {
        let chain =
            CertificateDer::pem_slice_iter(self.text.as_bytes()).collect::<Result<Vec<_>, _>>();
        match chain.map_err(|error| self.damaged(&error))? {
            chain if !chain.is_empty() => Ok(chain),
            _ if self.text.contains("PRIVATE KEY-----") => {
                Err(self.fault("has a key but no certificate: are the two files swapped?"))
            }
            _ if self.text.contains("CERTIFICATE REQUEST-----") => {
                Err(self.fault("has only a request for a certificate, which is yet to be signed"))
            }
            _ => Err(self.fault("has no CERTIFICATE section")),
        }
    }

    fn key(&self) -> io::Result<Arc<dyn SigningKey>> {
        if ["ENCRYPTED PRIVATE KEY-----", "4,ENCRYPTED"].iter().any(|it| self.text.contains(it)) {
            return Err(self.fault("is encrypted: take its passphrase off with `openssl pkey`"));
        }
        let key =
            PrivateKeyDer::from_pem_slice(self.text.as_bytes()).map_err(|error| match error {
                pem::Error::NoItemsFound => self.fault("has no private key"),
                error => self.damaged(&error),
            })?;
        super::provider().key_provider.load_private_key(key).map_err(|_| {
            self.fault("has a key that is not RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")
        })
    }

    /// The library's own messages may quote the file, and so the key.
    fn damaged(&self, error: &pem::Error) -> io::Error {
        self.fault(match error {
            pem::Error::MissingSectionEnd { .. } => "is cut short: a section has no END line",
            pem::Error::IllegalSectionStart { .. } => "is damaged: a BEGIN line is not valid",
            _ => "is damaged: a section is not base64",
        })
    }

    fn fault(&self, what: impl Display) -> io::Error {
        let message = format!("the {} file {} {what}", self.role, self.path.display());
        io::Error::new(ErrorKind::InvalidData, message)
    }
}
