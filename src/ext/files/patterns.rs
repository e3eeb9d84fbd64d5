//! Naming sets of files, as `/assets/` and `*.woff2` do.

use std::path::Path;

/// Each has no `/` at either end, like the paths that it is compared with.
#[derive(Clone, Debug, Default)]
pub(super) struct Patterns(Vec<String>);

impl Patterns {
    pub fn add(&mut self, pattern: &str) {
        let pattern = pattern.trim();
        match pattern.trim_start_matches("./").trim_matches('/') {
            _ if pattern.is_empty() => {}
            "" => self.0.push("*".into()),
            name => self.0.extend([name.to_owned(), format!("{name}/*")]),
        }
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.0.iter().any(|pattern| matches(pattern, &path.to_string_lossy()))
    }
}

fn matches(pattern: &str, path: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == path };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = path.strip_prefix(start).and_then(|it| it.strip_suffix(end));
    // Taking each piece as early as it comes leaves the most room for the others.
    let skip_to = |left, piece| Some(str::split_once(left, piece)?.1);
    between.and_then(|between| middle.split('*').try_fold(between, skip_to)).is_some()
}
