//! Just enough DER, the binary form of certificates and keys, to tell what a file holds.
//!
//! An element is a tag, a length and that many bytes, which may be further elements.

pub(super) const INTEGER: u8 = 0x02;
const BIT_STRING: u8 = 0x03;
pub(super) const OBJECT_ID: u8 = 0x06;
const SEQUENCE: u8 = 0x30;
/// The tags of a structure's first and second optional fields.
pub(super) const OPTIONAL: [u8; 2] = [0xa0, 0xa1];

/// The bit of a tag which says that the element is made of elements.
const CONSTRUCTED: u8 = 0x20;
/// A certificate needs about six.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Element<'a> {
    pub tag: u8,
    pub contents: &'a [u8],
}

/// `None` unless `bytes` are a whole number of elements.
pub(super) fn elements(mut bytes: &[u8]) -> Option<Vec<Element<'_>>> {
    let mut found = Vec::new();
    while let [tag, first, rest @ ..] = bytes {
        // From 128 up, the first byte only says how many bytes the length has.
        let (length, rest) = match *first {
            0..=0x7f => (usize::from(*first), rest),
            0x81..=0x83 => {
                let (length, rest) = rest.split_at_checked(usize::from(first - 0x80))?;
                (length.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)), rest)
            }
            _ => return None,
        };
        let (contents, rest) = rest.split_at_checked(length)?;
        found.push(Element { tag: *tag, contents });
        bytes = rest;
    }
    bytes.is_empty().then_some(found)
}

/// The fields, if `bytes` are one sequence.
pub(super) fn sequence(bytes: &[u8]) -> Option<Vec<Element<'_>>> {
    match elements(bytes)?[..] {
        [Element { tag: SEQUENCE, contents }] => elements(contents),
        _ => None,
    }
}

/// The contents of a certificate's public key. `None` if `bytes` are no X.509 certificate
/// (RFC 5280, section 4.1).
///
/// rustls's own parser cannot read version 1, which is what `openssl x509 -req` long made.
pub(super) fn public_key_of(bytes: &[u8]) -> Option<&[u8]> {
    let parts = sequence(bytes).filter(|_| is_sound(bytes, MAX_DEPTH))?;
    let [signed, ..] = with_tags(&parts, [SEQUENCE, SEQUENCE, BIT_STRING])?;
    let mut fields = elements(signed)?;
    fields.retain(|field| field.tag != OPTIONAL[0]);
    // The serial number, the algorithm, the issuer, the validity, the subject and the key.
    let [.., key] =
        with_tags(&fields, [INTEGER, SEQUENCE, SEQUENCE, SEQUENCE, SEQUENCE, SEQUENCE])?;
    Some(key)
}

/// The contents of the first elements, if they have these tags.
fn with_tags<'a, const N: usize>(all: &[Element<'a>], tags: [u8; N]) -> Option<[&'a [u8]; N]> {
    let first: [Element; N] = *all.first_chunk()?;
    (first.map(|it| it.tag) == tags).then(|| first.map(|it| it.contents))
}

fn is_sound(bytes: &[u8], depth: usize) -> bool {
    let is_sound = |it: &Element| it.tag & CONSTRUCTED == 0 || is_sound(it.contents, depth - 1);
    depth > 0 && elements(bytes).is_some_and(|all| all.iter().all(is_sound))
}
