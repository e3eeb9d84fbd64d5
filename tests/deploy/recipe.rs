//! Reading the shipped recipes, so that the tests run on their values and not on copies.

use std::fs;
use std::path::{Path, PathBuf};

pub fn read(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/deploy").join(name);
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// What follows the first `key`.
#[track_caller]
pub fn after<'a>(text: &'a str, key: &str) -> &'a str {
    text.split_once(key).unwrap_or_else(|| panic!("no {key:?} in:\n{text}")).1
}

/// The first number after the first `key`.
#[track_caller]
pub fn number(text: &str, key: &str) -> u64 {
    let mut runs = after(text, key).split(|c: char| !c.is_ascii_digit());
    runs.find_map(|digits| digits.parse().ok()).expect("a number")
}

/// An empty folder for one test.
pub fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("deploy").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}
