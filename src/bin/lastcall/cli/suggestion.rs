//! Guessing which flag was meant.

use std::ffi::OsStr;

use super::settings::{SETTINGS, flags};

/// Flags of other servers, which no spelling would lead from to ours.
const HABITS: [(&[&str], &str); 8] = [
    (&["a", "addr", "address", "b", "bind"], "--host"),
    (&["autoindex"], "--listing"),
    (&["cors"], "--header 'Access-Control-Allow-Origin: *'"),
    (&["d", "dir", "directory"], "--root"),
    (&["gzip"], "--precompressed"),
    (&["l"], "--listen"),
    (&["single"], "--spa"),
    (&["v"], "--version"),
];

/// A shorter piece is part of too many flags to say anything.
const SHORTEST_PIECE: usize = 4;
/// Beyond this a word is no slip for any flag, and is not compared.
const LONGEST_FLAG: usize = 64;

pub fn no_such_flag(typed: &str) -> String {
    match nearest(&typed.trim_start_matches('-').to_ascii_lowercase().replace('_', "-")) {
        Some(flag) => format!("there is no option {typed:?}; did you mean {flag}?"),
        None => format!("there is no option {typed:?}; see lastcall --help"),
    }
}

/// Python's server takes its port with no flag. The advice is for the end of a message.
pub fn for_port(word: &OsStr) -> Option<String> {
    let port: u16 = word.to_str()?.parse().ok()?;
    Some(format!("; for a port, write -p {port}"))
}

fn nearest(typed: &str) -> Option<String> {
    if let Some((_, ours)) = HABITS.iter().find(|(theirs, _)| theirs.contains(&typed)) {
        return Some((*ours).into());
    }
    if typed.len() > LONGEST_FLAG {
        return None;
    }
    let flags = SETTINGS.iter().flat_map(flags).chain(["--help".into(), "--version".into()]);
    let close = flags.filter_map(|flag| {
        let name = flag.strip_prefix("--")?;
        let edits = edit_distance(typed.as_bytes(), name.as_bytes());
        let is_slip = edits <= typed.len().div_ceil(4);
        let is_piece = typed.len() >= SHORTEST_PIECE && name.contains(typed);
        (is_slip || is_piece).then_some((edits, flag))
    });
    close.min_by_key(|(edits, _)| *edits).map(|(_, flag)| flag)
}

/// How many letters must be added, dropped, changed or swapped with a neighbour to make `a` into `b`.
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    // `edits[i][j]` is the distance from the first `i` letters of `a` to the first `j` of `b`.
    let mut edits = Vec::from_iter((0..=a.len()).map(|i| Vec::from_iter(i..=i + b.len())));
    for i in 1..=a.len() {
        for j in 1..=b.len() {
            let changed = edits[i - 1][j - 1] + usize::from(a[i - 1] != b[j - 1]);
            edits[i][j] = changed.min(edits[i - 1][j] + 1).min(edits[i][j - 1] + 1);
            if i > 1 && j > 1 && (a[i - 2], a[i - 1]) == (b[j - 1], b[j - 2]) {
                edits[i][j] = edits[i][j].min(edits[i - 2][j - 2] + 1);
            }
        }
    }
    edits[a.len()][b.len()]
}
