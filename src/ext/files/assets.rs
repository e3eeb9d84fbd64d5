//! Files that are part of the program.

use std::fmt;

use super::conditions::Version;
use super::entry::{Content, Entry, Found};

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
        let describe = |&(path, bytes): &(&'static str, &'static [u8])| Asset {
            path: path.trim_start_matches("./").trim_start_matches('/'),
            bytes,
            version: Version::new(bytes, None),
        };
        Assets(assets.iter().map(describe).collect())
    }

    pub fn find(&self, path: &str) -> Entry {
        let mut entry = Entry::Missing;
        for &Asset { path: known, bytes, version } in &self.0 {
            match known.strip_prefix(path) {
                Some("") => {
                    let (content, length) = (Content::Static(bytes), bytes.len() as u64);
                    return Entry::File(Found { content, length, version });
                }
                Some(rest) if path.is_empty() || rest.starts_with('/') => entry = Entry::Folder,
                _ => {}
            }
        }
        entry
    }
}

impl fmt::Debug for Assets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|asset| asset.path)).finish()
    }
}
