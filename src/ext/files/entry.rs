//! What a path leads to.

use std::ffi::OsString;
use std::io::Read;
use std::rc::Rc;

use super::body::FileBody;
use super::conditions::Version;
use super::open_file::Stamp;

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
