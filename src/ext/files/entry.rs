//! What a path leads to.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;

use super::body::FileBody;
use super::conditions::Version;

pub(super) enum Entry {
    File(Found),
    Folder,
    /// Or not to be served, which a client must not be able to tell apart.
    Missing,
}

pub(super) struct Found {
    pub content: Content,
    /// `None` for an asset.
    pub stamp: Option<Stamp>,
}

/// Numbers of which one at least differs between any two files, and any two versions of one.
///
/// Reproducible builds give every release the same modification time, and often the same size. The
/// inode and its change time still tell them apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    device: u64,
    pub inode: u64,
    pub length: u64,
    /// When the bytes last changed, or whatever time a program has set since.
    pub modified: FileTime,
    /// When anything about the file last changed. No program can set it.
    pub changed: FileTime,
}

/// Since 1970.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct FileTime {
    pub seconds: i64,
    pub nanos: i64,
}

impl Stamp {
    pub fn of(it: &Metadata) -> Stamp {
        let modified = FileTime { seconds: it.mtime(), nanos: it.mtime_nsec() };
        let changed = FileTime { seconds: it.ctime(), nanos: it.ctime_nsec() };
        Stamp { device: it.dev(), inode: it.ino(), length: it.len(), modified, changed }
    }
}

pub(super) enum Content {
    Sized {
        bytes: Bytes,
        length: u64,
        version: Version,
    },
    /// A long status file, whose length is known only once it has been read.
    Unsized(Box<dyn Read>),
}

pub(super) enum Bytes {
    OnDisk(Box<FileBody>),
    InMemory(Rc<Vec<u8>>),
    InProgram(&'static [u8]),
}

/// What would be served from a folder, in any order.
pub(super) struct Listing {
    pub entries: Vec<Listed>,
    /// The folder has more than [`MAX_NAMES`](Self::MAX_NAMES) names.
    pub is_cut: bool,
}

impl Listing {
    /// Each costs a few system calls, shown or not, during which the loop serves nobody.
    pub const MAX_NAMES: usize = 10_000;
}

/// One line of a folder's listing.
pub(super) struct Listed {
    pub name: OsString,
    /// `None` for a folder.
    pub size: Option<u64>,
    /// In seconds since 1970.
    pub modified: Option<u64>,
}
