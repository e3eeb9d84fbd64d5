//! Checks the manual. `tests/docs/README.md` says what to do when a check fails.

mod code;
mod context;
mod links;
mod page;
mod quotes;
mod tutorial;

use std::path::Path;

use walkdir::WalkDir;

/// The repository's top folder.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The files under `folder` whose names end in `ending`, as paths from the repository's root.
fn files_in(folder: &str, ending: &str) -> Vec<String> {
    let walk = WalkDir::new(root().join(folder)).sort_by_file_name().into_iter();
    walk.filter_entry(|entry| entry.file_name() != "target")
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.path().strip_prefix(root()).unwrap().to_str().unwrap().to_owned())
        .filter(|path| path.ends_with(ending))
        .collect()
}

/// Fails with all the faults at once, so that one run is enough to mend them.
#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n\n{}\n", faults.join("\n\n"));
}
