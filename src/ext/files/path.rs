//! From a request's path to a file's, and back for a redirect.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::HttpError;
use crate::proto::syntax::ByteSet;
use crate::proto::url::{self, Target, UNRESERVED};

/// What may stand for itself in a path or a query, and the `%` of an escape that is already there.
static URL_TEXT: ByteSet = ByteSet::alphanumeric_and(b"-._~!$&'()*+,;=:@/?%");

/// Decodes `path`, which has no `//`, into names of which none can lead out of a folder. As to the
/// file system, a name is any bytes, and a backslash is a letter like any other.
///
/// `None` if a name has `%2F` or `%00` in it, which no file's has.
pub(super) fn decode(path: &str) -> Result<Option<Cow<'_, Path>>, HttpError> {
    let path = path.trim_matches('/');
    let mut decoded = Cow::from(Path::new(path));
    if path.as_bytes().contains(&b'%') {
        let bytes = Vec::from_iter(url::unescape(path));
        if bytes.contains(&0) || names(&bytes).count() != names(path.as_bytes()).count() {
            return Ok(None);
        }
        decoded = Cow::Owned(OsStr::from_bytes(&bytes).into());
    }
    if names(decoded.as_os_str().as_bytes()).any(|name| matches!(name, b"." | b"..")) {
        return Err(HttpError::new(400, "the path has a . or .. segment"));
    }
    Ok(Some(decoded))
}

pub(super) fn has_double_slash(path: &str) -> bool {
    path.as_bytes().windows(2).any(|pair| pair == b"//")
}

/// `app.js` and `.gz` make `app.js.gz`.
pub(super) fn with_ending(path: &Path, ending: &str) -> PathBuf {
    [path.as_os_str(), ending.as_ref()].join(OsStr::new("")).into()
}

pub(super) fn is_root(path: &Path) -> bool {
    path.as_os_str().is_empty()
}

pub(super) fn is_hidden(path: impl AsRef<OsStr>) -> bool {
    names(path.as_ref().as_bytes()).any(|name| name.starts_with(b".") && name != b".well-known")
}

/// Where to send a client that asked for a folder as if it were a file. It is relative, as a proxy
/// may have taken a prefix off the path. The `./` keeps a name with a colon from reading as a scheme.
pub(super) fn with_final_slash(target: &str) -> String {
    let Target { path, query, .. } = Target::split(target);
    relative_url(&format!("./{}/", path.rsplit('/').next().unwrap_or_default()), query)
}

/// Likewise, for a path that has `//` in it.
pub(super) fn with_single_slashes(target: &str) -> String {
    let Target { path, query, .. } = Target::split(target);
    let to_root = "../".repeat(path.matches('/').count() - 1);
    let names: String = path.split_inclusive('/').filter(|it| *it != "/").collect();
    relative_url(&(to_root + &names), query)
}

fn relative_url(path: &str, query: &str) -> String {
    let mark = if query.is_empty() { "" } else { "?" };
    escape([path, mark, query].concat().as_bytes(), &URL_TEXT)
}

/// A file's name as one segment of a URL.
pub(super) fn escape_name(name: &OsStr) -> String {
    escape(name.as_bytes(), &UNRESERVED)
}

fn names(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/')
}

fn escape(text: &[u8], kept: &ByteSet) -> String {
    let mut escaped = String::new();
    url::push_escaped(&mut escaped, text, kept);
    escaped
}
