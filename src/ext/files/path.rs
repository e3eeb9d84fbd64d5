//! From a request's path to a file's, and back for a redirect.

use std::io::Write;

use crate::HttpError;
use crate::proto::syntax::ByteSet;
use crate::proto::url::{self, Target};

/// What may stand for itself in a path or a query, and the `%` of an escape that is already there.
static URL_TEXT: ByteSet = ByteSet::alphanumeric_and(b"-._~!$&'()*+,;=:@/?%");

/// Decodes `path` into names with one `/` between them, none of which can lead out of a folder.
/// A backslash is a letter like any other, as it is to the file system.
pub(super) fn decode(path: &str) -> Result<String, HttpError> {
    let mut decoded = String::with_capacity(path.len());
    for name in segments(path).map(url::decode) {
        if name == "." || name == ".." {
            return Err(HttpError::new(400, "the path has a . or .. segment"));
        }
        if name.bytes().any(|byte| matches!(byte, b'/' | 0)) {
            return Err(HttpError::new(400, "no file's name has %2F or %00 in it"));
        }
        push(&mut decoded, &name);
    }
    Ok(decoded)
}

pub(super) fn push(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('/');
    }
    path.push_str(name);
}

pub(super) fn is_hidden(path: &[u8]) -> bool {
    path.split(|&byte| byte == b'/').any(|name| name.starts_with(b".") && name != b".well-known")
}

/// Where to send a client that asked for a folder as if it were a file. Browsers take `//name`
/// and `/\name` for another host, so empty segments are left out and the rest is escaped.
pub(super) fn with_final_slash(target: &str) -> Vec<u8> {
    let Target { path, query, .. } = Target::split(target);
    let mut location = vec![b'/'];
    for segment in segments(path) {
        push_escaped(&mut location, segment);
        location.push(b'/');
    }
    if !query.is_empty() {
        location.push(b'?');
        push_escaped(&mut location, query);
    }
    location
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

fn push_escaped(out: &mut Vec<u8>, text: &str) {
    for byte in text.bytes() {
        if URL_TEXT.has_all(&[byte]) {
            out.push(byte);
        } else {
            // Writing to a `Vec` cannot fail.
            let _ = write!(out, "%{byte:02X}");
        }
    }
}
