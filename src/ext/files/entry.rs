//! What a path leads to.

use std::ffi::OsString;
use std::io::Read;
use std::rc::Rc;

use super::body::FileSource;
use super::conditions::Version;
use super::stamp::Stamp;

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
    Sized(Bytes, Version),
    /// A long status file, whose length is known only once it has been read.
    Unsized(Box<dyn Read>),
}

#[derive(Clone)]
pub(super) enum Bytes {
    File(Rc<FileSource>),
    Memory(Rc<Vec<u8>>),
    Static(&'static [u8]),
}

impl Bytes {
    pub fn len(&self) -> u64 {
        match self {
            Bytes::File(source) => source.length,
            Bytes::Memory(bytes) => bytes.len() as u64,
            Bytes::Static(bytes) => bytes.len() as u64,
        }
    }
}

/// What can be opened in a folder, hidden or not, in any order.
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
