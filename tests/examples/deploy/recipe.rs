//! Reading the shipped recipes, so that the tests run on their values and not on copies.

use std::fs;
use std::path::{Path, PathBuf};

pub fn read(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/deploy").join(name);
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// An empty folder for one test.
pub fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("deploy").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// A unit that starts our build of the binary with the demo routes, which have requests that last.
pub fn with_demo_routes(unit: &str) -> String {
    let shipped = "ExecStart=/usr/local/bin/lastcall /srv/www\n";
    unit.replace(shipped, concat!("ExecStart=", env!("CARGO_BIN_EXE_lastcall"), "\n"))
}

/// The first block of code in `docs/run.md` that is in `language` and has `text` in it.
pub fn block_of_run_page(language: &str, text: &str) -> &'static str {
    let blocks = include_str!("../../../docs/run.md").split("```").skip(1).step_by(2);
    let mut blocks = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks.find(|block| block.contains(text)).expect(text)
}
