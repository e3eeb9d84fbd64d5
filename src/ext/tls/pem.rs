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

use super::{der, unusable};

const MAX_FILE_BYTES: u64 = 1 << 20;

const BEGIN: &str = "-----BEGIN ";

const IS_PKCS7: &str = "is a PKCS#7 bundle: convert it with `openssl pkcs7 -print_certs`";

/// So many bytes from the start of a public key are in every form of it, and in no other key.
const TELLING_BYTES: std::ops::Range<usize> = 2..32;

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
    let public = key.public_key();
    let public = public.as_deref().and_then(|it| der::elements(it)?.pop());
    let public = public.ok_or_else(|| key_file.fault("has a key with no public half"))?.contents;
    let Some(own) = chain.iter().position(|it| der::public_key_of(it) == Some(public)) else {
        return Err(mismatch(&cert_file, &key_file, &chain, public));
    };
    // Clients take the first for the server's own, and put the rest in order themselves.
    chain[..=own].rotate_right(1);
    Ok(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key))))
}

fn mismatch(cert: &PemFile, key: &PemFile, chain: &[CertificateDer], public: &[u8]) -> io::Error {
    let telling = der::elements(public).and_then(|it| it.last()?.contents.get(TELLING_BYTES));
    let has = |bytes: &[u8]| chain.iter().any(|it| it.windows(bytes.len()).any(|it| it == bytes));
    if telling.is_some_and(has) {
        let form = "has this key in a form that clients refuse, such as a compressed one";
        return cert.fault(format_args!("{form}: get a new certificate for the key as it is"));
    }
    key.fault(format_args!("does not match the certificate in {}", cert.path.display()))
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
            #[cfg(feature = "files")]
            crate::files::secrets::keep_path(path);
            #[cfg(feature = "files")]
            crate::files::secrets::keep_contents(&bytes);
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
            chain if !chain.is_empty() => self.check_each(&chain).map(|()| chain),
            _ if self.text.contains("PKCS7-----") => Err(self.fault(IS_PKCS7)),
            _ if self.text.contains("TRUSTED CERTIFICATE-----") => {
                Err(self.fault("has OpenSSL's trust settings: take them off with `openssl x509`"))
            }
            _ if self.text.contains("PRIVATE KEY-----") => {
                Err(self.fault("has a key but no certificate: are the two files swapped?"))
            }
            _ if self.text.contains("CERTIFICATE REQUEST-----") => {
                Err(self.fault("has only a request for a certificate, which is yet to be signed"))
            }
            _ => Err(self.fault("has no CERTIFICATE section")),
        }
    }

    /// rustls would send anything that is labelled as a certificate, and every client would refuse it.
    fn check_each(&self, chain: &[CertificateDer]) -> io::Result<()> {
        let Some(index) = chain.iter().position(|it| der::public_key_of(it).is_none()) else {
            return Ok(());
        };
        // A bundle begins with the identifier of its type. Some authorities label it CERTIFICATE.
        Err(match der::sequence(&chain[index]).as_deref() {
            Some([first, ..]) if first.tag == der::OBJECT_ID => self.fault(IS_PKCS7),
            _ => self.fault(format_args!("is damaged: certificate {} is not valid", index + 1)),
        })
    }

    fn key(&self) -> io::Result<Arc<dyn SigningKey>> {
        if ["ENCRYPTED PRIVATE KEY-----", "4,ENCRYPTED"].iter().any(|it| self.text.contains(it)) {
            return Err(self.fault("is encrypted: take its passphrase off with `openssl pkey`"));
        }
        let key =
            PrivateKeyDer::from_pem_slice(self.text.as_bytes()).map_err(|error| match error {
                pem::Error::NoItemsFound if self.text.contains("OPENSSH PRIVATE KEY-----") => {
                    self.fault("is in OpenSSH's format: convert it with `ssh-keygen -p -m PKCS8`")
                }
                pem::Error::NoItemsFound if self.text.contains("PRIVATE KEY-----") => {
                    self.fault(format_args!(
                        "has a key that is not RSA, ECDSA or Ed25519: {}",
                        unusable::NEW_KEY
                    ))
                }
                pem::Error::NoItemsFound => self.fault("has no private key"),
                error => self.damaged(&error),
            })?;
        let loaded = super::provider().key_provider.load_private_key(key.clone_key());
        loaded.map_err(|_| self.fault(unusable::explain(&key)))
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
