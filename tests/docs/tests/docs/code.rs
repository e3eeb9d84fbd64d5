//! Every Rust block either quotes the source or compiles.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::context::Context;
use crate::page::{Block, Page};
use crate::quotes::Sources;
use crate::{assert_none, files_in, root, tutorial};

/// With fewer lines in common, a likeness to a source file is chance.
const MIN_LINES_OF_A_NEAR_QUOTE: usize = 2;

#[test]
fn every_rust_block_compiles_or_quotes_the_source() {
    // The tutorial's blocks are the files of one project, which its own test builds.
    let pages = Page::all().into_iter().filter(|page| page.path != tutorial::PAGE);
    assert_none(&faults_in("manual", pages.flat_map(|page| page.blocks).collect()));
}

fn faults_in(project_name: &str, mut blocks: Vec<Block>) -> Vec<String> {
    blocks.retain(|block| block.language == "rust");
    assert!(!blocks.is_empty(), "no Rust block was found");
    let sources = Sources::read();
    blocks.retain(|block| sources.find(&block.text).is_err());

    let project = make_project(project_name);
    for (number, block) in blocks.iter().enumerate() {
        let Context { before, after, .. } = Context::of(block);
        let path = project.join(format!("tests/block{number}.rs"));
        fs::write(path, before + &block.text + &after).unwrap();
    }
    let errors = check(&project);
    let faults = blocks.iter().enumerate().filter_map(|(number, block)| {
        let own = errors.iter().filter(|it| it["target"]["name"] == format!("block{number}"));
        let own = Vec::from_iter(own.map(|it| &it["message"]));
        (!own.is_empty()).then(|| explain(block, &own, &sources))
    });
    faults.collect()
}

/// A package in which each block is a test of its own, so that one's errors hide no other's and
/// `#[test]` functions are compiled too.
fn make_project(name: &str) -> PathBuf {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("docs").join(name);
    if project.exists() {
        fs::remove_dir_all(&project).unwrap();
    }
    fs::create_dir_all(project.join("tests")).unwrap();
    for file in files_in("tests/docs/project", "") {
        let copy = project.join(file.trim_start_matches("tests/docs/project/"));
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(root().join(file), copy).unwrap();
    }
    let (_, crates) = include_str!("../../Cargo.toml").rsplit_once("dependencies]").unwrap();
    let crates = crates.replace("../..", root().to_str().unwrap());
    let package = format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n[workspace]\n");
    fs::write(project.join("Cargo.toml"), package + "[dependencies]" + &crates).unwrap();
    fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    project
}

/// The compiler's errors, as Cargo reports them.
fn check(project: &Path) -> Vec<Value> {
    let output = Command::new(env!("CARGO"))
        .args(["check", "--tests", "--keep-going", "--message-format=json"])
        .args(["--target-dir", "../target"])
        .current_dir(project)
        .output()
        .unwrap();
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let errors = messages.map(Result::unwrap).filter(|it| it["message"]["level"] == "error");
    let errors = Vec::from_iter(errors);
    let is_of_a_block = |it: &Value| it["target"]["kind"][0] == "test";
    assert!(
        output.status.success() || (!errors.is_empty() && errors.iter().all(is_of_a_block)),
        "cargo failed before it came to the blocks:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    errors
}

fn explain(block: &Block, errors: &[&Value], sources: &Sources) -> String {
    let context = Context::of(block);
    let mut lines = vec![format!("{}: this block does not compile.", block.place())];
    lines.extend(errors.iter().map(|error| describe(error, block, &context)));
    lines.push(context.advice(block));
    lines.push(match sources.find(&block.text) {
        Err(near) if near.lines_found >= MIN_LINES_OF_A_NEAR_QUOTE => format!(
            "If it quotes {}, then {}:{} is the first line that differs. Mark a gap with `// ...`.",
            near.file,
            block.page,
            block.line + near.line,
        ),
        _ => "If it is a quote, no source file begins a passage that way.".to_owned(),
    });
    lines.join("\n  ")
}

/// One error, with its line on the page.
fn describe(error: &Value, block: &Block, context: &Context) -> String {
    let mut spans = error["spans"].as_array().unwrap().iter();
    let span = spans.find(|it| it["is_primary"] == true).unwrap_or(&Value::Null);
    let line_in_file = span["line_start"].as_u64().unwrap_or(0) as usize;
    let line = line_in_file.saturating_sub(context.before.lines().count());
    let place = if (1..=block.text.lines().count()).contains(&line) {
        format!("{}:{}", block.page, block.line + line)
    } else {
        "around the block".to_owned()
    };
    let label = span["label"].as_str().map(|it| format!(" ({it})")).unwrap_or_default();
    format!("{place}: {}{label}", error["message"].as_str().unwrap())
}

#[test]
fn a_wrong_block_is_named_with_its_line_and_its_context() {
    let markdown = "# Title\n\
        ```rust\nlet right = lastcall::Router::new();\n```\n\
        ```rust,ignore\nlet routes = lastcall::Router::new();\nroutes.no_such_method();\n```\n\
        ```rust\n# use lastcall::Router;\n```\n\
        ```rust\n#[test]\nfn test() { lp.run(); }\n```\n\
        ```rust\nself.run_immediates();\nself.run_close_callbacks();\nself.gone();\n```\n";
    let faults = faults_in("wrong", Page::parse("docs/p.md", markdown).blocks);
    let [method, hidden, test, quote] = &faults[..] else { panic!("{faults:#?}") };
    assert!(method.contains("docs/p.md:7: no method named `no_such_method`"), "{method}");
    assert!(hidden.starts_with("docs/p.md:9: "), "{hidden}");
    assert!(test.contains("docs/p.md:14: cannot find value `lp`"), "{test}");
    assert!(test.contains("tests/docs/context/docs/p.title.rs"), "{test}");
    assert!(quote.contains("src/event_loop/mod.rs, then docs/p.md:19 is"), "{quote}");
}
