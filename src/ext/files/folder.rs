//! Opening what is under a root, and nothing else.
//!
//! Checking a path and then opening it is a race: a symlink may take a name's place in between.
//! So no open here follows one. A path with a symlink in it is resolved to one without, and that
//! is checked and opened in the same way.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::time::Instant;

use super::cache::{self, CacheKey};
use super::conditions::is_real_date;
use super::entry::{Entry, Listed, Listing};
use super::open_file::OpenFile;
use super::path::is_hidden;
use super::secrets::is_secret;
use crate::HttpError;
use crate::sys::files::OpenFailure;

#[derive(Clone, Debug)]
pub(super) struct Folder {
    /// Absolute, but with its symlinks left for each request to follow.
    root: PathBuf,
    pub sendfile: bool,
    pub follows_outside_links: bool,
}

/// What is at a path.
enum Opened {
    File(OpenFile),
    /// A file with a symlink on the way to it.
    LinkedFile(OpenFile),
    Folder(OpenFile),
    /// With the reason, for the log.
    Refused(&'static str),
}

impl Folder {
    pub fn new(root: &Path) -> io::Result<Folder> {
        let absolute = fs::metadata(root).and_then(|found| match found.is_dir() {
            true => path::absolute(root),
            false => Err(ErrorKind::NotADirectory.into()),
        });
        let folder = |root| Folder { root, sendfile: false, follows_outside_links: false };
        absolute.map(folder).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot serve {}: {error}", root.display()))
        })
    }

    pub fn find(&self, path: &Path, now: Instant) -> Result<Entry, HttpError> {
        let key = CacheKey::new(&self.root, path);
        if let Some(found) = cache::get(&key, now) {
            return Ok(Entry::File(found));
        }
        let entry = self.open(path).and_then(|opened| match opened {
            Opened::File(file) => match cache::add(key, &file, self.sendfile)? {
                Some(cached) => Ok(Entry::File(cached)),
                None => file.into_found(path, self.sendfile).map(Entry::File),
            },
            // Whether a link may be followed depends on more than the cache's one check would see.
            Opened::LinkedFile(file) => file.into_found(path, self.sendfile).map(Entry::File),
            Opened::Folder(_) => Ok(Entry::Folder),
            Opened::Refused(why) => {
                log::debug!("{path:?} is not served: {why}");
                Ok(Entry::Missing)
            }
        });
        entry.or_else(|error| failure(path, &error).map_or(Ok(Entry::Missing), Err))
    }

    /// Reading the names follows symlinks, so each is shown only if it can then be opened as usual.
    pub fn list(&self, path: &Path) -> Result<Listing, HttpError> {
        let gone = || HttpError::new(404, "the folder has gone");
        let refusal = |error| failure(path, &error).unwrap_or_else(gone);
        let mut names = fs::read_dir(self.root.join(path)).map_err(refusal)?;
        let mut entries = Vec::new();
        for entry in names.by_ref().take(Listing::MAX_NAMES) {
            let name = entry.map_err(refusal)?.file_name();
            entries.extend(self.describe(path, name).map_err(refusal)?);
        }
        Ok(Listing { entries, is_cut: names.next().is_some() })
    }

    /// `None` for what would not be served. A shortage is an error, or the list would look whole.
    fn describe(&self, folder: &Path, name: OsString) -> io::Result<Option<Listed>> {
        let (size, metadata) = match self.open(&folder.join(&name)) {
            Ok(Opened::File(file) | Opened::LinkedFile(file)) => {
                (Some(file.metadata.len()), file.metadata)
            }
            Ok(Opened::Folder(folder)) => (None, folder.metadata),
            Err(error) if OpenFailure::of(&error) == OpenFailure::Shortage => return Err(error),
            Ok(Opened::Refused(_)) | Err(_) => return Ok(None),
        };
        let modified = u64::try_from(metadata.mtime()).ok().filter(|&time| is_real_date(time));
        Ok(Some(Listed { name, size, modified }))
    }

    fn open(&self, path: &Path) -> io::Result<Opened> {
        match open_beneath(&self.root, path) {
            Err(error) if OpenFailure::of(&error) == OpenFailure::MaybeSymlink => {
                self.open_through_symlinks(path)
            }
            direct => direct,
        }
    }

    fn open_through_symlinks(&self, path: &Path) -> io::Result<Opened> {
        let root = fs::canonicalize(&self.root)?;
        let target = fs::canonicalize(root.join(path))?;
        let start = if self.follows_outside_links { Path::new("/") } else { &root };
        let Ok(rest) = target.strip_prefix(start) else {
            return Ok(Opened::Refused("a symlink leads outside the root"));
        };
        // A hidden folder is fine, as Kubernetes and pnpm keep the real files in one.
        let is_dotfile = rest.file_name().is_some_and(is_hidden);
        Ok(match open_beneath(start, rest)? {
            Opened::File(..) if is_dotfile => Opened::Refused("a symlink leads to a dotfile"),
            Opened::File(file) => Opened::LinkedFile(file),
            opened => opened,
        })
    }
}

fn open_beneath(root: &Path, path: &Path) -> io::Result<Opened> {
    const SPECIAL: Opened = Opened::Refused("it is a FIFO, a socket or a device");
    // Merely opening one has effects: a FIFO's writer goes ahead and then dies of SIGPIPE, and a
    // serial port resets its board.
    let whole_path = root.join(path);
    if fs::symlink_metadata(&whole_path).is_ok_and(|it| is_special(&it)) {
        return Ok(SPECIAL);
    }
    let file = OpenFile::beneath(root, path)?;
    Ok(match &file.metadata {
        it if is_special(it) => SPECIAL,
        it if it.is_dir() => Opened::Folder(file),
        it if is_secret(&whole_path, &file.file, it)? => {
            Opened::Refused("it is this process's TLS key or trace")
        }
        _ => Opened::File(file),
    })
}

fn is_special(it: &Metadata) -> bool {
    !(it.is_file() || it.is_dir() || it.is_symlink())
}

/// `None` if the client is to be told only that there is no such file.
fn failure(path: &Path, error: &io::Error) -> Option<HttpError> {
    log::debug!("{path:?} is not served: {error}");
    match OpenFailure::of(error) {
        OpenFailure::Missing | OpenFailure::MaybeSymlink => None,
        OpenFailure::Forbidden => Some(HttpError::new(403, "the server may not read this file")),
        // A 404 could be cached, and outlast the shortage.
        OpenFailure::Shortage => {
            Some(HttpError::unavailable(format!("cannot open the file now: {error}")))
        }
        OpenFailure::Other => Some(format!("cannot read {path:?}: {error}").into()),
    }
}
