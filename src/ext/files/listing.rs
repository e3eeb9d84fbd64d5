//! A page that lists a folder.

use std::collections::BinaryHeap;
use std::fmt::{self, Display, Write};

use super::entry::{Listed, Listing};
use super::path;
use crate::proto::url;
use crate::util::Utc;

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<style>
:root { color-scheme: light dark; font: 1rem/1.6 system-ui, sans-serif }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; overflow-wrap: anywhere }
table { width: 100%; border-collapse: collapse }
tr { border-bottom: 1px solid #8884 }
th, td { text-align: right; white-space: nowrap; padding-left: 1rem }
tr > :first-child { text-align: left; white-space: pre-wrap; overflow-wrap: anywhere; padding: 0 }
</style>"#;

/// `request_path` is as the client wrote it. Links are relative, so they work behind any prefix.
pub(super) fn page(request_path: &str, is_root: bool, listing: Listing) -> String {
    // A heap sorts with a fraction of the machine code that `sort` takes.
    let mut rows = BinaryHeap::new();
    for entry in listing.entries.iter().filter(|entry| !path::is_hidden(&entry.name)) {
        let (is_file, lower_case) =
            (entry.size.is_some(), entry.name.to_string_lossy().to_lowercase());
        rows.push((is_file, lower_case, &entry.name, row(entry)));
    }
    let title = url::decode(request_path);
    let mut page = format!("{HEAD}\n<title>{0}</title>\n<h1>{0}</h1>\n", Html(&title));
    page += "<table>\n<tr><th>Name<th>Size<th>Modified (UTC)\n";
    if !is_root {
        page += "<tr><td><a href=\"../\">../</a><td><td>\n";
    }
    page.extend(rows.into_sorted_vec().into_iter().map(|(.., row)| row));
    page += "</table>\n";
    if listing.is_cut {
        let most = Listing::MAX_NAMES;
        page += &format!("<p>The folder has more than {most} entries. The rest are not shown.\n");
    }
    page
}

fn row(entry: &Listed) -> String {
    let name = entry.name.to_string_lossy();
    let (link, name) = (path::escape_name(&entry.name), Html(&name));
    let slash = if entry.size.is_none() { "/" } else { "" };
    let size = entry.size.map(size_text).unwrap_or_default();
    let modified = entry.modified.map(date_text).unwrap_or_default();
    format!("<tr><td><a href=\"./{link}{slash}\">{name}{slash}</a><td>{size}<td>{modified}\n")
}

fn size_text(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.max(1).ilog(1024) as usize {
        0 => format!("{bytes} B"),
        power => {
            let tenths = (u128::from(bytes) * 10) >> (10 * power);
            format!("{}.{} {}", tenths / 10, tenths % 10, UNITS[power])
        }
    }
}

fn date_text(seconds_since_1970: u64) -> String {
    let Utc { year, month, day, hour, minute, .. } = Utc::at(seconds_since_1970);
    format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}")
}

/// Shows text so that it stays text in a page.
struct Html<'a>(&'a str);

impl Display for Html<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(letter)),
            // The second kind turn the text around, so that `fdp.exe` would read as `exe.pdf`.
            '\0'..='\x1f' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                write!(f, "{}", letter.escape_default())
            }
            _ => f.write_char(letter),
        })
    }
}
