//! Finds the code that goes around a block: the imports and variables that its page leaves out.

use std::fs;
use std::path::Path;

use crate::page::{Block, Page};
use crate::{assert_none, files_in, root};

const FOLDER: &str = "tests/docs/context";

/// The line of a context file that the block replaces.
const MARKER: &str = "block!();";

#[derive(Default)]
pub struct Context {
    /// `None` for a whole program, which gets nothing.
    pub file: Option<String>,
    pub before: String,
    pub after: String,
}

impl Context {
    pub fn of(block: &Block) -> Context {
        if block.text.lines().any(|line| line.starts_with("fn main(")) {
            return Context::default();
        }
        let file = candidates(block).into_iter().find(|it| root().join(it).exists()).unwrap();
        let text = fs::read_to_string(root().join(&file)).unwrap();
        let lines = Vec::from_iter(text.split_inclusive('\n'));
        let [before, after] = Vec::from_iter(lines.split(|line| line.trim() == MARKER))[..] else {
            panic!("{file} must have `{MARKER}` once, on a line of its own");
        };
        // Braces let a block end in a value, and import a name that its context has too.
        let before = before.concat() + "let _ = {\n";
        Context { file: Some(file), before, after: "};\n".to_owned() + &after.concat() }
    }

    /// What to tell someone whose block does not compile here.
    pub fn advice(&self, block: &Block) -> String {
        let Some(file) = &self.file else {
            return "It has a `fn main`, so it must compile just as it stands.".to_owned();
        };
        let candidates = candidates(block);
        format!(
            "It was compiled inside {file}. If it lacks only imports or variables, declare them in \
             {} (for the page) or {} (for this section), around a line `{MARKER}`. \
             tests/docs/README.md has an example.",
            candidates[1], candidates[0],
        )
    }
}

/// The files that could be a block's context, best first: its section's, its page's, each of its
/// folders', and the default.
fn candidates(block: &Block) -> Vec<String> {
    let page = block.page.trim_end_matches(".md");
    let mut names = vec![format!("{page}.{}", block.section)];
    names.extend(Path::new(page).ancestors().map(|it| it.display().to_string()));
    *names.last_mut().unwrap() = "default".to_owned();
    names.iter().map(|name| format!("{FOLDER}/{name}.rs")).collect()
}

#[test]
fn every_context_file_has_a_block() {
    let blocks = Page::all().into_iter().flat_map(|page| page.blocks);
    let rust = blocks.filter(|block| block.language == "rust");
    let used = Vec::from_iter(rust.filter_map(|block| Context::of(&block).file));
    let unused = files_in(FOLDER, ".rs").into_iter().filter(|file| !used.contains(file));
    let advice = "no block uses it. Rename it after its page or heading, or delete it";
    assert_none(&Vec::from_iter(unused.map(|file| format!("{file}: {advice}"))));
}
