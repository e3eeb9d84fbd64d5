//! The files of this process that no folder may serve: its private keys and its trace.
//!
//! One list serves the whole process, so that it holds whichever part of a program reads a key, and
//! whichever serves a folder.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// It grows by a few bytes for each key that the program loads, and by nothing that a client does.
static SECRETS: Mutex<Secrets> = Mutex::new(Secrets { paths: Vec::new(), contents: Vec::new() });

struct Secrets {
    paths: Vec<PathBuf>,
    /// Each as its length and its hash.
    contents: Vec<(u64, u64)>,
}

fn secrets() -> MutexGuard<'static, Secrets> {
    SECRETS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps back whatever `path` leads to, now or later, under any name. That covers a new key which
/// has yet to be loaded. Its numbered siblings, such as the `trace.jsonl.4711` of a replaced
/// process, are kept back too.
#[cfg(any(feature = "tls", feature = "trace"))]
pub(crate) fn keep_path(path: &Path) {
    add_once(&mut secrets().paths, std::path::absolute(path).unwrap_or(path.into()));
}

/// Keeps back every file that has just these bytes. That covers a copy, and a key that has been
/// moved aside for a new one.
#[cfg(feature = "tls")]
pub(crate) fn keep_contents(bytes: &[u8]) {
    add_once(&mut secrets().contents, fingerprint(bytes));
}

#[cfg(any(feature = "tls", feature = "trace"))]
fn add_once<T: PartialEq>(all: &mut Vec<T>, one: T) {
    if !all.contains(&one) {
        all.push(one);
    }
}

/// `path` leads to the open `file`, and its last name is no symlink.
pub(crate) fn is_secret(path: &Path, file: &File, metadata: &Metadata) -> io::Result<bool> {
    let Secrets { paths, contents } = &*secrets();
    if paths.iter().any(|secret| leads_to(secret, metadata) || is_numbered(path, secret)) {
        return Ok(true);
    }
    let length = metadata.len();
    if contents.iter().all(|it| it.0 != length) {
        return Ok(false);
    }
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(contents.contains(&fingerprint(&bytes)))
}

fn leads_to(path: &Path, file: &Metadata) -> bool {
    fs::metadata(path).is_ok_and(|it| (it.dev(), it.ino()) == (file.dev(), file.ino()))
}

/// Whether `path` is `secret` with a dot and a number after it.
fn is_numbered(path: &Path, secret: &Path) -> bool {
    let [name, start] = [path, secret].map(|it| it.file_name().unwrap_or_default().as_bytes());
    let folder = || fs::metadata(secret.with_file_name("."));
    matches!(name.strip_prefix(start), Some([b'.', b'0'..=b'9', ..]))
        && folder().is_ok_and(|folder| leads_to(&path.with_file_name("."), &folder))
}

fn fingerprint(bytes: &[u8]) -> (u64, u64) {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    (bytes.len() as u64, hasher.finish())
}
