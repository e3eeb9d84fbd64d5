//! Tells whether a block quotes the repository's source.

use std::fs;

use crate::{files_in, root};

/// The code of each Rust file, by its path.
pub struct Sources(Vec<(String, Vec<String>)>);

/// The file in which the most lines of a block were found before one that was not.
pub struct Mismatch<'a> {
    pub file: &'a str,
    pub lines_found: usize,
    /// The line that was not, counted from 1 in the block.
    pub line: usize,
}

impl Sources {
    pub fn read() -> Sources {
        let paths = ["src", "examples", "tests"].into_iter().flat_map(|it| files_in(it, ".rs"));
        let sources = paths.filter(|path| !path.starts_with("tests/docs/")).map(|path| {
            let text = fs::read_to_string(root().join(&path)).unwrap();
            (path, code_lines(&text))
        });
        Sources(sources.collect())
    }

    /// Looks for one file that has the block's lines, with others between them only at its gaps.
    pub fn find(&self, block: &str) -> Result<(), Mismatch<'_>> {
        let runs = runs_of(block);
        let mut closest = Mismatch { file: "", lines_found: 0, line: 1 };
        for (file, source) in &self.0 {
            let lines_found = count_found(&runs, source);
            let Some(&(line, _)) = runs.iter().flatten().nth(lines_found) else { return Ok(()) };
            if lines_found > closest.lines_found {
                closest = Mismatch { file, lines_found, line };
            }
        }
        Err(closest)
    }
}

/// Lines of a block with no gap between them, each with its number.
type Run = Vec<(usize, String)>;

fn runs_of(block: &str) -> Vec<Run> {
    let lines = Vec::from_iter((1..).zip(block.lines()));
    let is_gap = |line: &str| ["// ...", "// …"].iter().any(|it| line.trim().starts_with(it));
    let runs = lines.split(|(_, line)| is_gap(line));
    runs.map(|run| run.iter().filter_map(|(n, line)| Some((*n, code_of(line)?))).collect())
        .collect()
}

/// How many lines, from the first, are in `source` as the block has them.
fn count_found(runs: &[Run], mut source: &[String]) -> usize {
    let mut found = 0;
    for run in runs {
        let same_from = |start: usize| {
            run.iter()
                .zip(&source[start..])
                .take_while(|((_, ours), theirs)| ours == *theirs)
                .count()
        };
        let Some(start) = (0..=source.len()).find(|&start| same_from(start) == run.len()) else {
            return found + (0..source.len()).map(same_from).max().unwrap_or(0);
        };
        found += run.len();
        source = &source[start + run.len()..];
    }
    found
}

fn code_lines(text: &str) -> Vec<String> {
    text.lines().filter_map(code_of).collect()
}

/// A line without its indentation and its comment, as a page may have its own of both.
fn code_of(line: &str) -> Option<String> {
    let code = line.split(" // ").next().unwrap().trim();
    (!code.is_empty() && !code.starts_with("//")).then(|| code.to_owned())
}

#[test]
fn a_quote_may_skip_lines_only_at_a_gap() {
    let source = "fn f() {\n    a(); // why\n\n    // How.\n    b();\n    c();\n}\n/// d();\n";
    let sources = Sources(vec![("f.rs".to_owned(), code_lines(source))]);
    let wrong_line = |block| sources.find(block).err().map(|it| it.line);
    assert_eq!(wrong_line("a();\nb();   // a note\n"), None);
    assert_eq!(wrong_line("fn f() {\n    // ...\n    c();\n}\n"), None);
    assert_eq!(wrong_line("a();\nc();\n"), Some(2));
    assert_eq!(wrong_line("c();\n// ...\na();\n"), Some(3));
    assert_eq!(wrong_line("a();\nb(1);\n"), Some(2));
    assert_eq!(wrong_line("d();\n"), Some(1));
}
