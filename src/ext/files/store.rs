//! Where the files are: on a disk, or in the program.

use super::assets::Assets;
use super::entry::{Entry, Listed};
use super::folder::Folder;
use super::path::is_hidden;
use crate::{HttpError, Loop};

#[derive(Clone, Debug)]
pub(super) enum Store {
    Folder(Folder),
    Assets(Assets),
}

impl Store {
    pub fn find(&self, lp: &Loop, path: &str) -> Result<Entry, HttpError> {
        if is_hidden(path.as_bytes()) {
            log::debug!("{path:?} is not served: a name in it starts with a dot");
            return Ok(Entry::Missing);
        }
        match self {
            Store::Folder(folder) => folder.find(path, lp.now()),
            Store::Assets(assets) => Ok(assets.find(path)),
        }
    }

    /// What [`find`](Self::find) would serve from the folder at `path`, in any order.
    pub fn list(&self, path: &str) -> Result<Box<dyn Iterator<Item = Listed> + '_>, HttpError> {
        let entries: Box<dyn Iterator<Item = Listed>> = match self {
            Store::Folder(folder) => Box::new(folder.list(path)?),
            Store::Assets(assets) => Box::new(assets.list(path).into_iter()),
        };
        Ok(Box::new(entries.filter(|entry| !is_hidden(entry.name.as_bytes()))))
    }
}
