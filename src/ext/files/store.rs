//! Where the files are: on a disk, or in the program.

use std::path::Path;

use super::assets::Assets;
use super::entry::{Entry, Listing};
use super::folder::Folder;
use super::path::is_hidden;
use crate::{HttpError, Loop};

#[derive(Clone, Debug)]
pub(super) enum Store {
    Folder(Folder),
    Assets(Assets),
}

impl Store {
    pub fn find(&self, lp: &Loop, path: &Path) -> Result<Entry, HttpError> {
        if is_hidden(path) {
            log::debug!("{path:?} is not served: a name in it starts with a dot");
            return Ok(Entry::Missing);
        }
        match self {
            Store::Folder(folder) => folder.find(path, lp.now()),
            Store::Assets(assets) => Ok(assets.find(path)),
        }
    }

    /// What [`find`](Self::find) would serve from the folder at `path`.
    pub fn list(&self, path: &Path) -> Result<Listing, HttpError> {
        let mut listing = match self {
            Store::Folder(folder) => folder.list(path)?,
            Store::Assets(assets) => assets.list(path),
        };
        listing.entries.retain(|entry| !is_hidden(&entry.name));
        Ok(listing)
    }
}
