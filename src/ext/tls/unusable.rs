//! Why a private key was refused, and the cure. ring itself says only that it was.

use rustls::pki_types::PrivateKeyDer;

use super::der::{self, Element, INTEGER, OBJECT_ID, OPTIONAL};

pub(super) const NEW_KEY: &str = "get a certificate for a new key, from \
    `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256`";

// Object identifiers, as DER writes them.
const RSA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01";
const RSA_PSS: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0a";
const EC: &[u8] = b"\x2a\x86\x48\xce\x3d\x02\x01";
const P256: &[u8] = b"\x2a\x86\x48\xce\x3d\x03\x01\x07";
const P384: &[u8] = b"\x2b\x81\x04\x00\x22";
const P521: &[u8] = b"\x2b\x81\x04\x00\x23";
const ED25519: &[u8] = b"\x2b\x65\x70";

/// The first byte of a point that has both of its coordinates.
const UNCOMPRESSED: u8 = 4;

/// What follows the file's name in the error.
pub(super) fn explain(key: &PrivateKeyDer) -> String {
    let why = match key {
        PrivateKeyDer::Pkcs1(_) => rsa(key.secret_der()),
        PrivateKeyDer::Sec1(_) => elliptic(key.secret_der(), None),
        _ => pkcs8(key.secret_der()),
    };
    why.unwrap_or("is damaged: its key is not valid, or not of the kind that BEGIN names".into())
}

/// Each of these gives `None` if the key is not even well formed, or ought to have worked.
fn pkcs8(key: &[u8]) -> Option<String> {
    let [_version, algorithm, inner] = *der::sequence(key)?.first_chunk()?;
    let algorithm = der::elements(algorithm.contents)?;
    match algorithm.first().filter(|it| it.tag == OBJECT_ID)?.contents {
        RSA => rsa(inner.contents),
        EC => elliptic(inner.contents, algorithm.get(1).copied()),
        ED25519 => None,
        RSA_PSS => unsupported("an RSA-PSS key"),
        _ => unsupported("a key that is not RSA, ECDSA or Ed25519"),
    }
}

fn rsa(key: &[u8]) -> Option<String> {
    let fields: [Element; 3] = *der::sequence(key)?.first_chunk()?;
    let [version, modulus, exponent] = fields.map(|it| (it.tag == INTEGER).then(|| bits(it)));
    match (version?, modulus?, exponent?) {
        (_, size, _) if ![2048, 3072, 4096].contains(&size) => {
            unsupported(&format!("an RSA key of {size} bits, not 2048, 3072 or 4096"))
        }
        (1.., _, _) => unsupported("an RSA key with more than two primes"),
        (_, _, ..17 | 34..) => unsupported("an RSA key whose exponent is not the usual 65537"),
        _ => None,
    }
}

/// `curve` is what PKCS#8 says beside the key.
fn elliptic(key: &[u8], curve: Option<Element>) -> Option<String> {
    let fields = der::sequence(key)?;
    let [own_curve, public] = OPTIONAL.map(|tag| {
        der::elements(fields.iter().find(|it| it.tag == tag)?.contents)?.first().copied()
    });
    let curve = curve.or(own_curve)?;
    let has_point = public.is_some_and(|it| it.contents.get(1) == Some(&UNCOMPRESSED));
    match (curve.tag, curve.contents) {
        (OBJECT_ID, P256 | P384) if has_point => None,
        (OBJECT_ID, P256 | P384) => Some(
            "has a key whose public half is left out or compressed: \
             write it again with `openssl ec -conv_form uncompressed`"
                .into(),
        ),
        (OBJECT_ID, P521) => unsupported("a key on the curve P-521, not P-256 or P-384"),
        (OBJECT_ID, _) => unsupported("a key on a curve other than P-256 and P-384"),
        _ => Some(
            "has a key that spells out its curve: \
             write it again with `openssl ec -param_enc named_curve`"
                .into(),
        ),
    }
}

fn unsupported(what: &str) -> Option<String> {
    Some(format!("has {what}, which this server cannot use: {NEW_KEY}"))
}

fn bits(number: Element) -> usize {
    let digits = number.contents;
    let Some(first) = digits.iter().position(|&byte| byte != 0) else { return 0 };
    (digits.len() - first) * 8 - digits[first].leading_zeros() as usize
}
