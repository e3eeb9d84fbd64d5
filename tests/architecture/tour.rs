//! The tour stays true.

use std::fs;

use super::source::ROOT;

/// A link such as ``[`Loop::turn`](../src/event_loop/mod.rs)`` promises that the file has the item.
#[test]
fn every_link_leads_to_a_file_that_defines_what_it_names() {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let links = page.split("[`").skip(1).filter_map(|rest| {
        let (name, rest) = rest.split_once("`](../")?;
        Some((name.rsplit("::").next()?, rest.split_once(')')?.0))
    });
    let mut count = 0;
    for (name, path) in links {
        let source = fs::read_to_string(format!("{ROOT}/{path}")).expect(path);
        let defines = |kind| ["(", "<", " ", ":"].map(|end| format!("{kind} {name}{end}"));
        let mut definitions = ["fn", "struct", "enum", "trait"].into_iter().flat_map(defines);
        assert!(
            path.ends_with(name) || definitions.any(|it| source.contains(&it)),
            "{name} in {path}"
        );
        count += 1;
    }
    assert!(count > 50, "only {count} links were found");
}
