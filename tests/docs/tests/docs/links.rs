//! Every relative link leads to a file, and every `#anchor` to a heading in it.

use std::fs;

use crate::page::Page;
use crate::{assert_none, root};

#[test]
fn every_link_resolves() {
    let pages = Page::all();
    assert!(pages.iter().any(|page| !page.links.is_empty()), "no link was found");
    assert_none(&Vec::from_iter(pages.iter().flat_map(broken_links)));
}

fn broken_links(page: &Page) -> Vec<String> {
    let faults = page.links.iter().filter_map(|link| {
        let why = follow(page, &link.target).err()?;
        Some(format!("{}:{}: the link to {} is broken: {why}", page.path, link.line, link.target))
    });
    faults.collect()
}

fn follow(page: &Page, target: &str) -> Result<(), String> {
    if target.contains("://") || target.starts_with("mailto:") {
        return Ok(());
    }
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    if file.is_empty() {
        return find_heading(page, anchor);
    }
    let path = root().join(&page.path).with_file_name(file);
    let path = fs::canonicalize(path).map_err(|_| "there is no such file")?;
    let path = path.strip_prefix(root()).map_err(|_| "it leaves the repository")?;
    match anchor {
        "" => Ok(()),
        _ if file.ends_with(".md") => find_heading(&Page::read(path.to_str().unwrap()), anchor),
        _ => Err("only a page has headings, and line numbers go stale".to_owned()),
    }
}

fn find_heading(page: &Page, anchor: &str) -> Result<(), String> {
    if page.anchors.iter().any(|it| it == anchor) {
        return Ok(());
    }
    Err(format!("the headings of {} are #{}", page.path, page.anchors.join(", #")))
}

#[test]
fn a_broken_link_is_named_with_its_line() {
    let markdown = "# Top\n\
        [a](#top) [b](guide.md#routing) [c](../src) [d](https://example.com/#x) `[e](code.md)`\n\
        [f](gone.md)\n\
        [g](guide.md#gone)\n\
        [h](#gone)\n\
        ![i](gone.svg)\n\
        [j](../..)\n";
    let faults = broken_links(&Page::parse("docs/p.md", markdown));
    let places = faults.iter().map(|it| it.split(": ").next().unwrap());
    assert_eq!(Vec::from_iter(places), [3, 4, 5, 6, 7].map(|line| format!("docs/p.md:{line}")));
}
