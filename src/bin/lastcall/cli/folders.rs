//! The settings for files, which may be given before any folder exists.

use lastcall::files::Files;

/// It is also given the prefix that the files are served at.
type Change = Box<dyn Fn(Files, &str) -> Files>;

#[derive(Default)]
pub struct FileSettings(Vec<Change>);

impl FileSettings {
    pub(super) fn add(&mut self, change: impl Fn(Files, &str) -> Files + 'static) {
        self.0.push(Box::new(change));
    }

    pub(super) fn add_immutable(&mut self, pattern: &str) -> Option<()> {
        let pattern = pattern.to_owned();
        self.add(move |files, prefix| match below(prefix, &pattern) {
            Some(pattern) => files.immutable(pattern),
            None => files,
        });
        Some(())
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
