//! Request targets: their forms, their escapes and their queries.

use std::borrow::Cow;

use super::Method;
use super::Refusal::{self, Malformed};
use super::syntax::{ByteSet, is_host};

/// What stands for itself anywhere in a URL (RFC 3986, section 2.3).
pub(crate) static UNRESERVED: ByteSet = ByteSet::alphanumeric_and(b"-._~");

/// A request target in its parts, still percent-encoded.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Target<'a> {
    /// Only in the absolute form, `http://host/path`, where it overrides the Host header.
    pub authority: Option<&'a str>,
    pub path: &'a str,
    pub query: &'a str,
}

impl<'a> Target<'a> {
    /// Splits without checking.
    pub fn split(target: &'a str) -> Target<'a> {
        let (before, query) = target.split_once('?').unwrap_or((target, ""));
        let absolute = if before.starts_with('/') { None } else { split_absolute(before) };
        match absolute {
            Some((authority, path)) => Target { authority: Some(authority), path, query },
            None => Target { authority: None, path: before, query },
        }
    }
}

/// The path of a target that can be routed, and whether it has escapes. What they stand for is the
/// handler's to judge: browsers send a `%` as it was typed, and a file's name need not be UTF-8.
#[inline(always)]
pub(super) fn checked_path(target: &str, method: Method) -> Result<(&str, bool), Refusal> {
    let bytes = target.as_bytes();
    let plain = bytes.iter().take_while(|byte| !matches!(byte, b'?' | b'%' | b'#')).count();
    match (bytes.first(), bytes.get(plain)) {
        (Some(b'/'), None) => Ok((target, false)),
        (Some(b'/'), Some(b'?')) => Ok((&target[..plain], false)),
        _ => checked_unusual_path(target, method).map(|path| (path, path.contains('%'))),
    }
}

#[cold]
fn checked_unusual_path(target: &str, method: Method) -> Result<&str, Refusal> {
    let Target { authority, path, .. } = Target::split(target);
    if !path.starts_with('/') && (path, method) != ("*", Method::Options) {
        return Err(Malformed("the request target must be a path or an http URL"));
    }
    if authority.is_some_and(|host| host.is_empty() || !is_host(host.as_bytes())) {
        return Err(Malformed("the host in the request target is not valid"));
    }
    if path.contains('#') {
        return Err(Malformed("the request target has a #fragment"));
    }
    Ok(path)
}

fn split_absolute(url: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let is_http = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    is_http.then(|| rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash)))
}

/// Why a piece of a path does not stand for any text, if it does not.
pub(crate) fn decoding_fault(text: &str) -> Option<&'static str> {
    if text.split('%').skip(1).any(|after| hex_pair(after.as_bytes()).is_none()) {
        return Some("a % in it is not followed by two hex digits");
    }
    String::from_utf8(unescape(text).collect()).is_err().then_some("it is not UTF-8 once decoded")
}

fn hex_pair(bytes: &[u8]) -> Option<u8> {
    let digit = |at: usize| char::from(*bytes.get(at)?).to_digit(16);
    Some((digit(0)? * 16 + digit(1)?) as u8)
}

/// The bytes that `text` stands for. A `%` that starts no escape stands for itself.
pub(crate) fn unescape(text: &str) -> impl Iterator<Item = u8> {
    let mut rest = text.as_bytes();
    std::iter::from_fn(move || {
        let (&first, after) = rest.split_first()?;
        let escaped = if first == b'%' { hex_pair(after) } else { None };
        rest = if escaped.is_some() { &after[2..] } else { after };
        Some(escaped.unwrap_or(first))
    })
}

/// Decodes a piece of a path.
pub(crate) fn decode(text: &str) -> Cow<'_, str> {
    if !text.contains('%') {
        return Cow::Borrowed(text);
    }
    Cow::Owned(String::from_utf8_lossy(&unescape(text).collect::<Vec<u8>>()).into_owned())
}

/// The decoded names and values of a query, in which `+` is a space.
pub(crate) fn query_pairs(query: &str) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    fn decode_field(text: &str) -> Cow<'_, str> {
        match text.contains('+') {
            true => Cow::Owned(decode(&text.replace('+', " ")).into_owned()),
            false => decode(text),
        }
    }
    query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        (decode_field(name), decode_field(value))
    })
}

/// Appends `name=value`, as a query or a form has it.
pub(crate) fn push_form_field(out: &mut String, name: &str, value: &str) {
    push_escaped(out, name, &UNRESERVED);
    out.push('=');
    push_escaped(out, value, &UNRESERVED);
}

pub(crate) fn push_escaped(out: &mut String, text: impl AsRef<[u8]>, plain: &ByteSet) {
    let hex = |digit: u8| char::from(b"0123456789ABCDEF"[usize::from(digit)]);
    for &byte in text.as_ref() {
        match plain.has_all(&[byte]) {
            true => out.push(char::from(byte)),
            false => out.extend(['%', hex(byte >> 4), hex(byte & 15)]),
        }
    }
}
