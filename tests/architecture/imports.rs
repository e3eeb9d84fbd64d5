//! Imports point one way.

use std::collections::{BTreeMap, BTreeSet};

use super::source::{File, Library};

/// From the bottom up. A folder may import those before it.
const LAYERS: [&str; 12] = [
    "util",
    "sys",
    "probe",
    "event_loop",
    "stream",
    "sockets",
    "proto",
    "http",
    "shutdown",
    "settings",
    "ext",
    "lifecycle",
];

fn may_import(from: &str, to: &str) -> bool {
    let height = |folder| LAYERS.iter().position(|layer| *layer == folder).expect(folder);
    match from {
        // It has no I/O and no clock.
        "proto" => matches!(to, "proto" | "util"),
        "stream" => matches!(to, "stream" | "event_loop" | "util"),
        _ => height(to) <= height(from),
    }
}

fn wrong_imports(library: &Library) -> Vec<String> {
    let files = library.0.iter().filter(|file| file.path != "lib.rs");
    let imports =
        files.flat_map(|file| library.imports_of(file).into_iter().map(move |to| (file, to)));
    // `mio` is passed on by `lib.rs`.
    let ours = imports.filter(|(_, to)| *to != "lib.rs");
    let wrong = ours.filter(|(from, to)| !may_import(from.folder(), library.file(to).folder()));
    wrong.map(|(from, to)| format!("{} -> {to}", from.path)).collect()
}

/// The groups that import themselves by way of others. `group` may leave a file out.
fn in_circles(library: &Library, group: impl Fn(&File) -> Option<String>) -> Vec<String> {
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for (file, from) in library.0.iter().filter_map(|file| Some((file, group(file)?))) {
        let others = library.imports_of(file).into_iter().filter_map(|to| group(library.file(to)));
        imports.entry(from.clone()).or_default().extend(others.filter(|to| *to != from));
    }
    let reaches_itself = |start: &&String| {
        let (mut seen, mut next) = (BTreeSet::new(), Vec::from_iter(&imports[*start]));
        while let Some(group) = next.pop() {
            if seen.insert(group) {
                next.extend(&imports[group]);
            }
        }
        seen.contains(start)
    };
    imports.keys().filter(reaches_itself).cloned().collect()
}

fn capability(file: &File) -> Option<String> {
    (file.folder() == "ext").then(|| file.module[0].clone())
}

#[test]
fn no_folder_imports_one_above_it() {
    assert_eq!(wrong_imports(&Library::read()), [""; 0]);
}

#[test]
fn no_capabilities_import_each_other_in_a_circle() {
    assert_eq!(in_circles(&Library::read(), capability), [""; 0]);
}

/// A `mod.rs` is left out: it holds the struct that its files add methods to, and their state.
#[test]
fn no_files_import_each_other_in_a_circle() {
    let plain_file = |file: &File| {
        (file.path != "lib.rs" && !file.path.ends_with("mod.rs")).then(|| file.path.clone())
    };
    assert_eq!(in_circles(&Library::read(), plain_file), [""; 0]);
}

#[test]
fn a_wrong_import_is_found_however_it_is_written() {
    let with = |path: &str, line: &str| {
        let mut library = Library::read();
        library.0.iter_mut().find(|file| file.path == path).unwrap().code += line;
        library
    };
    for line in ["use crate::{Loop, Router};", "super::super::http::Router::new();"] {
        let library = with("event_loop/poll.rs", line);
        assert_eq!(wrong_imports(&library), ["event_loop/poll.rs -> http/router.rs"]);
    }
    let library = with("ext/pool/error.rs", "use crate::report::{self, Level};");
    assert_eq!(in_circles(&library, capability), ["client", "pool", "report"]);
}
