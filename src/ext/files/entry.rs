//! What a path leads to.

use std::io::Read;
use std::rc::Rc;
use std::time::SystemTime;

use super::conditions::Version;
use crate::FileBody;

pub(super) enum Entry {
    File(Found),
    Folder,
    /// Or not to be served, which a client must not be able to tell apart.
    Missing,
}

pub(super) struct Found {
    pub content: Content,
    /// `None` for an asset.
    pub modified: Option<SystemTime>,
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
    OnDisk(FileBody),
    InMemory(Rc<Vec<u8>>),
    InProgram(&'static [u8]),
}

/// One line of a folder's listing.
pub(super) struct Listed {
    pub name: String,
    /// `None` for a folder.
    pub size: Option<u64>,
    /// In seconds since 1970.
    pub modified: Option<u64>,
}
