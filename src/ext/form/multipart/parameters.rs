//! The `name=value` pairs that follow a `;` in `Content-Type` and `Content-Disposition`.
//!
//! Clients disagree on the backslash. Browsers and curl send it as it is, and write a quote as
//! `%22`. Go and older curl write a quote as `\"`. So a backslash counts as an escape only before a
//! quote that cannot be the closing one.

use crate::proto::syntax::is_token;

/// The value of the first parameter called `wanted`, without its quotes.
pub(super) fn find(mut parameters: &str, wanted: &str) -> Option<String> {
    loop {
        let (before, after) = parameters.split_once('=')?;
        let name = before.rsplit(';').next()?.trim_ascii();
        let (value, rest) = split_value(after.trim_ascii_start());
        if name.eq_ignore_ascii_case(wanted) {
            return Some(value.replace("\\\"", "\""));
        }
        parameters = rest;
    }
}

fn split_value(text: &str) -> (&str, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once(';').unwrap_or((text, ""));
        return (value.trim_ascii_end(), rest);
    };
    let mut splits = quoted.match_indices('"').map(|(at, _)| (&quoted[..at], &quoted[at + 1..]));
    let closed = splits.find(|(value, rest)| !value.ends_with('\\') || can_follow_value(rest));
    closed.unwrap_or((quoted, ""))
}

/// Whether `rest` is nothing, or another parameter.
fn can_follow_value(rest: &str) -> bool {
    let Some(next) = rest.strip_prefix(';') else { return rest.is_empty() };
    let name_end = next.find(['=', '"']).unwrap_or(next.len());
    next[name_end..].starts_with('=') && is_token(next[..name_end].trim_ascii().as_bytes())
}
