//! From a request's path to a file's, and back for a redirect.

use std::fmt::Write;

use crate::HttpError;
use crate::proto::syntax::ByteSet;
use crate::proto::url::{self, Target};

/// What may stand for itself in a path or a query, and the `%` of an escape that is already there.
static URL_TEXT: ByteSet = ByteSet::alphanumeric_and(b"-._~!$&'()*+,;=:@/?%");

/// What means nothing special anywhere in a URL.
static UNRESERVED: ByteSet = ByteSet::alphanumeric_and(b"-._~");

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

pub(super) fn join(folder: &str, name: &str) -> String {
    let mut path = folder.to_owned();
    push(&mut path, name);
    path
}

fn push(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('/');
    }
    path.push_str(name);
}

pub(super) fn is_hidden(path: &[u8]) -> bool {
    path.split(|&byte| byte == b'/').any(|name| name.starts_with(b".") && name != b".well-known")
}

/// Where to send a client that asked for a folder as if it were a file. It is relative, as a proxy
/// may have taken a prefix off the path. The `./` keeps a name with a colon from reading as a scheme.
pub(super) fn with_final_slash(target: &str) -> String {
    let Target { path, query, .. } = Target::split(target);
    let name = escape(segments(path).last().unwrap_or_default(), &URL_TEXT);
    let mark = if query.is_empty() { "" } else { "?" };
    format!("./{name}/{mark}{}", escape(query, &URL_TEXT))
}

/// A file's name as one segment of a URL.
pub(super) fn escape_name(name: &str) -> String {
    escape(name, &UNRESERVED)
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

fn escape(text: &str, kept: &ByteSet) -> String {
    let mut escaped = String::with_capacity(text.len());
    for byte in text.bytes() {
        if kept.has_all(&[byte]) {
            escaped.push(char::from(byte));
        } else {
            // Writing to a `String` cannot fail.
            let _ = write!(escaped, "%{byte:02X}");
        }
    }
    escaped
}
