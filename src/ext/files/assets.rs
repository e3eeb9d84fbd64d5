//! Files that are part of the program.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;
use std::path::Path;

use super::conditions::Version;
use super::entry::{Bytes, Content, Entry, Found, Listed, Listing};

/// In the order of their paths, so that those in one folder are together.
#[derive(Clone)]
pub(super) struct Assets(BTreeMap<&'static str, Asset>);

#[derive(Clone, Copy)]
struct Asset {
    bytes: &'static [u8],
    version: Version,
}

impl Assets {
    pub fn new(assets: &[(&'static str, &'static [u8])]) -> Assets {
        let mut by_path = BTreeMap::new();
        for &(path, bytes) in assets {
            let path = path.trim_start_matches("./").trim_start_matches('/');
            by_path.entry(path).or_insert(Asset { bytes, version: Version::new(bytes, None) });
        }
        Assets(by_path)
    }

    pub fn find(&self, path: &Path) -> Entry {
        match path.to_str().and_then(|path| self.0.get(path)) {
            Some(&Asset { bytes, version }) => {
                let content = Content::Sized(Bytes::Static(bytes), version);
                Entry::File(Found { content, stamp: None })
            }
            None if self.below(path).next().is_some() => Entry::Folder,
            None => Entry::Missing,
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
        let from_prefix = self.0.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        from_prefix.map_while(move |(&path, asset)| Some((path.strip_prefix(&prefix)?, asset)))
    }
}

impl fmt::Debug for Assets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}
