//! Finds the manual's pages, and reads each into its code blocks, links and anchors.

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::{files_in, root};

#[derive(Default)]
pub struct Page {
    /// From the repository's root.
    pub path: String,
    pub anchors: Vec<String>,
    pub blocks: Vec<Block>,
    pub links: Vec<Link>,
}

pub struct Block {
    pub page: String,
    /// The anchor of the nearest heading above.
    pub section: String,
    /// The line of the opening fence, counted from 1.
    pub line: usize,
    /// Without attributes: `rust,ignore` is `rust`.
    pub language: String,
    pub text: String,
}

pub struct Link {
    pub line: usize,
    pub target: String,
}

impl Page {
    pub fn all() -> Vec<Page> {
        let mut paths = vec!["README.md".to_owned()];
        paths.extend(files_in("docs", ".md"));
        paths.extend(files_in("examples", ".md"));
        paths.extend(files_in("tests", "/README.md"));
        paths.iter().map(|path| Page::read(path)).collect()
    }

    pub fn read(path: &str) -> Page {
        Page::parse(path, &fs::read_to_string(root().join(path)).expect(path))
    }

    pub fn parse(path: &str, markdown: &str) -> Page {
        let mut page = Page { path: path.to_owned(), ..Page::default() };
        // The text since the latest heading or code block began.
        let mut text = String::new();
        let mut language = String::new();
        for (event, span) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            let line = || markdown[..span.start].matches('\n').count() + 1;
            match event {
                Event::Text(piece) | Event::Code(piece) => text.push_str(&piece),
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&text),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = language_of(&kind);
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    page: path.to_owned(),
                    section: page.anchors.last().cloned().unwrap_or_default(),
                    line: line(),
                    language: language.clone(),
                    text: text.clone(),
                }),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(Link { line: line(), target: dest_url.into_string() });
                }
                _ => {}
            }
        }
        page
    }

    /// Names a heading as GitHub does. A repeated one gets `-1`, then `-2`.
    fn add_anchor(&mut self, heading: &str) {
        let mut name = heading.to_lowercase().replace(' ', "-");
        name.retain(|it| it.is_alphanumeric() || it == '-' || it == '_');
        let mut names = [name.clone()].into_iter().chain((1..).map(|n| format!("{name}-{n}")));
        self.anchors.push(names.find(|it| !self.anchors.contains(it)).unwrap());
    }
}

impl Block {
    /// `page:line`, which editors can open.
    pub fn place(&self) -> String {
        format!("{}:{}", self.page, self.line)
    }
}

fn language_of(kind: &CodeBlockKind) -> String {
    let CodeBlockKind::Fenced(info) = kind else { return String::new() };
    match info.to_lowercase().split([',', ' ']).next().unwrap() {
        "rs" => "rust".to_owned(),
        other => other.to_owned(),
    }
}

#[test]
fn blocks_are_found_in_lists_and_with_attributes() {
    let markdown =
        "# A\n\n1. Do\n\n   ```rust,ignore\n   a();\n   ```\n\n## B\n\n~~~rs\nb();\n~~~\n";
    let blocks = Page::parse("p.md", markdown).blocks;
    let found = blocks.iter().map(|it| (it.line, &*it.section, &*it.language, &*it.text));
    assert_eq!(Vec::from_iter(found), [(5, "a", "rust", "a();\n"), (11, "b", "rust", "b();\n")]);
}

#[test]
fn anchors_are_named_as_on_github() {
    let page = Page::parse("p.md", "# At `MAX_X`: a, b\n## Run\n```sh\n# no\n```\n## Run\n");
    assert_eq!(page.anchors, ["at-max_x-a-b", "run", "run-1"]);
}
