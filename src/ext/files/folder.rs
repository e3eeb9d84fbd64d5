//! Opening what is under a root, and nothing else.
//!
//! Checking a path and then opening it is a race: a symlink may take a name's place in between.
//! So no open here follows one. A path with a symlink in it is resolved to one without, and that
//! is checked and opened in the same way.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use super::conditions::Version;
use super::entry::{Content, Entry, Found};
use super::path::is_hidden;
use crate::sys::files::{self, OpenFailure};
use crate::{FileBody, HttpError};

/// Below this size a copy costs less than asking whether the mount is read-only.
const SENDFILE_FROM_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug)]
pub(super) struct Folder {
    /// Absolute, but with its symlinks left for each request to follow.
    root: PathBuf,
    /// `None` leaves it to the mount that a file is on.
    pub sendfile: Option<bool>,
}

impl Folder {
    pub fn new(root: &Path) -> io::Result<Folder> {
        let absolute = fs::metadata(root).and_then(|found| match found.is_dir() {
            true => path::absolute(root),
            false => Err(ErrorKind::NotADirectory.into()),
        });
        absolute.map(|root| Folder { root, sendfile: None }).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot serve {}: {error}", root.display()))
        })
    }

    pub fn find(&self, path: &str) -> Result<Entry, HttpError> {
        let found = match self.open(&self.root, Path::new(path)) {
            Err(error) if OpenFailure::of(&error) == OpenFailure::MaybeSymlink => {
                self.open_through_symlinks(path)
            }
            direct => direct,
        };
        found.or_else(|error| match OpenFailure::of(&error) {
            OpenFailure::Missing | OpenFailure::MaybeSymlink => Ok(Entry::Missing),
            OpenFailure::Forbidden => Err(HttpError::new(403, "the server may not read this file")),
            // A 404 could be cached, and outlast the shortage.
            OpenFailure::Shortage => {
                Err(HttpError::unavailable(format!("cannot open the file now: {error}")))
            }
            OpenFailure::Other => Err(format!("cannot open {path}: {error}").into()),
        })
    }

    fn open_through_symlinks(&self, path: &str) -> io::Result<Entry> {
        let root = fs::canonicalize(&self.root)?;
        match fs::canonicalize(root.join(path))?.strip_prefix(&root) {
            Ok(inside) if !is_hidden(inside.as_os_str().as_bytes()) => self.open(&root, inside),
            _ => Ok(Entry::Missing),
        }
    }

    fn open(&self, root: &Path, path: &Path) -> io::Result<Entry> {
        let file = files::open_beneath(root, path)?;
        // Asked of the open file, so it describes what will be sent, whatever becomes of the name.
        let metadata = file.metadata()?;
        Ok(match metadata.file_type() {
            kind if kind.is_file() => Entry::File(self.describe(file, &metadata)),
            kind if kind.is_dir() => Entry::Folder,
            _ => Entry::Missing,
        })
    }

    fn describe(&self, file: File, it: &Metadata) -> Found {
        // Reproducible builds give every release the same modification time, and often the same size.
        // The inode and its change time still tell them apart.
        let (inode, length) = (it.ino() as i64, it.len() as i64);
        let facts = [inode, length, it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
        let identity = facts.map(i64::to_le_bytes);
        let version = Version::new(identity.as_flattened(), u64::try_from(it.mtime()).ok());
        let cannot_change =
            || it.len() >= SENDFILE_FROM_BYTES && files::is_on_read_only_mount(&file);
        let sendfile = self.sendfile.unwrap_or_else(cannot_change);
        let body = FileBody::new(file, it).sendfile(sendfile);
        Found { content: Content::File(body), length: it.len(), version }
    }
}
