//! Files that are part of the program.

use std::fmt;
use std::path::Path;

use super::conditions::Version;
use super::entry::{Bytes, Content, Entry, Found, Listed, Listing};

/// In the order of their paths, so that those in one folder are together.
#[derive(Clone)]
pub(super) struct Assets(Vec<Asset>);

#[derive(Clone)]
struct Asset {
    path: &'static str,
    bytes: &'static [u8],
    version: Version,
}

impl Assets {
    pub fn new(assets: &[(&'static str, &'static [u8])]) -> Assets {
        let mut sorted = Assets(Vec::with_capacity(assets.len()));
        for &(path, bytes) in assets {
            let path = path.trim_start_matches("./").trim_start_matches('/');
            if let Err(place) = sorted.search(path) {
                sorted.0.insert(place, Asset { path, bytes, version: Version::new(bytes, None) });
            }
        }
        sorted
    }

    pub fn find(&self, path: &Path) -> Entry {
        match path.to_str().map(|path| self.search(path)) {
            Some(Ok(place)) => {
                let Asset { bytes, version, .. } = self.0[place];
                Entry::File(Found {
                    content: Content::Sized(Bytes::Static(bytes), version),
                    stamp: None,
                })
            }
            _ if self.below(path).next().is_some() => Entry::Folder,
            _ => Entry::Missing,
        }
    }

    pub fn list(&self, folder: &Path) -> Listing {
        let describe = |(rest, asset): (&str, &Asset)| match rest.split_once('/') {
            Some((folder, _)) => Listed { name: folder.into(), size: None, modified: None },
            None => {
                Listed { name: rest.into(), size: Some(asset.bytes.len() as u64), modified: None }
            }
        };
        let mut entries = Vec::from_iter(self.below(folder).map(describe));
        entries.dedup_by(|a, b| (&a.name, a.size) == (&b.name, b.size));
        let is_cut = entries.len() > Listing::MAX_NAMES;
        entries.truncate(Listing::MAX_NAMES);
        Listing { entries, is_cut }
    }

    /// The assets in `folder` at any depth, with their paths from there.
    fn below(&self, folder: &Path) -> impl Iterator<Item = (&'static str, &Asset)> {
        let prefix = folder.join("").to_string_lossy().into_owned();
        let (Ok(first) | Err(first)) = self.search(&prefix);
        self.0[first..].iter().map_while(move |it| Some((it.path.strip_prefix(&prefix)?, it)))
    }

    /// Where `path` is, or else where it would go.
    fn search(&self, path: &str) -> Result<usize, usize> {
        self.0.binary_search_by_key(&path, |asset| asset.path)
    }
}

impl fmt::Debug for Assets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|asset| asset.path)).finish()
    }
}
