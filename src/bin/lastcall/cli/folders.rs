//! The folders of `--static`, and the settings for files, which may be given before any folder exists.

use std::path::PathBuf;
use std::rc::Rc;

use lastcall::files::Files;

#[derive(Clone, Default)]
pub struct Statics {
    /// Each with the prefix that it is served at. That has no `/` at its end, so the root's is empty.
    pub folders: Vec<(String, PathBuf)>,
    pub settings: FileSettings,
}

impl Statics {
    pub(super) const ACCEPTS: &str =
        "PATH=FOLDER, such as /assets=dist/assets, with a plain PATH that is given once";

    pub(super) fn add(&mut self, pair: &str) -> Option<()> {
        let (path, folder) = pair.split_once('=')?;
        let prefix = path.strip_suffix('/').unwrap_or(path);
        // These are the same whether or not a client escapes what it may.
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._~@".contains(letter);
        let is_name = |name: &str| !matches!(name, "" | "." | "..") && name.chars().all(is_plain);
        let is_path = path.starts_with('/') && prefix.split('/').skip(1).all(is_name);
        let is_new = self.folders.iter().all(|(other, _)| other != prefix);
        (is_path && is_new && !folder.is_empty())
            .then(|| self.folders.push((prefix.into(), folder.into())))
    }
}

/// It is also given the prefix that the files are served at.
type Change = Rc<dyn Fn(Files, &str) -> Files>;

#[derive(Clone, Default)]
pub struct FileSettings(Vec<Change>);

impl FileSettings {
    pub(super) fn add(&mut self, change: impl Fn(Files, &str) -> Files + 'static) {
        self.0.push(Rc::new(change));
    }

    pub(super) fn add_immutable(&mut self, pattern: String) {
        self.add(move |files, prefix| match below(prefix, &pattern) {
            Some(pattern) => files.immutable(pattern),
            None => files,
        });
    }

    pub(super) fn add_media_type(&mut self, pair: &str) -> Option<()> {
        let (extension, media_type) = pair.split_once('=')?;
        let (extension, media_type) = (extension.trim().to_owned(), media_type.trim().to_owned());
        let add = move |files: Files| files.media_type(&extension, &media_type).ok();
        add(Files::embedded(&[]))?;
        self.add(move |files, _| add(files.clone()).unwrap_or(files));
        Some(())
    }

    pub fn apply(&self, files: Files, prefix: &str) -> Files {
        self.0.iter().fold(files, |files, change| change(files, prefix))
    }
}

/// People write a pattern as the path in a URL, and `Files` takes it from the root of its folder.
fn below<'a>(prefix: &str, pattern: &'a str) -> Option<&'a str> {
    let mut rest = pattern.trim_start_matches("./").trim_start_matches('/');
    for name in prefix.split('/').skip(1) {
        let (first, others) = rest.split_once('/').unwrap_or((rest, ""));
        rest = match first.find('*') {
            Some(star) if name.starts_with(&first[..star]) => return Some(&rest[star..]),
            _ if first == name || rest.is_empty() => others,
            _ => return None,
        };
    }
    Some(if rest.is_empty() { "/" } else { rest })
}
