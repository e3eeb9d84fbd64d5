//! Route patterns such as `/users/{id}/files/{*path}`, and the parts of a path that they capture.
//!
//! Both sides are split at `/` before anything is decoded, so `%2F` never acts as a separator.

use super::HttpError;
use crate::proto::url;

pub(super) enum Segment<'a> {
    Literal(&'a str),
    /// One segment that is not empty.
    Param(&'a str),
    /// All that is left, even nothing.
    Rest(&'a str),
}

pub(super) fn segments(pattern: &str) -> impl DoubleEndedIterator<Item = Segment<'_>> {
    pattern.split('/').map(|text| match text.strip_prefix('{').and_then(|t| t.strip_suffix('}')) {
        Some(name) => name.strip_prefix('*').map_or(Segment::Param(name), Segment::Rest),
        None => Segment::Literal(text),
    })
}

/// What is wrong with `pattern`, if anything.
pub(super) fn fault(pattern: &str) -> Option<&'static str> {
    if !pattern.starts_with('/') {
        return Some("it must start with /");
    }
    let last = segments(pattern).count() - 1;
    segments(pattern).enumerate().find_map(|(position, segment)| match segment {
        Segment::Literal(text) | Segment::Param(text) | Segment::Rest(text)
            if text.contains(['{', '}']) =>
        {
            Some("a {parameter} must be a whole segment")
        }
        Segment::Literal(text) if text.starts_with([':', '*']) => {
            Some("write a parameter as {name} and a wildcard as {*name}")
        }
        Segment::Literal(text) if text.contains(['%', '?']) => {
            Some("it must be a decoded path, with no % and no query")
        }
        Segment::Param("") | Segment::Rest("") => Some("a parameter needs a name"),
        Segment::Rest(_) if position != last => Some("a {*wildcard} must come last"),
        _ => None,
    })
}

/// The start of a matching `path` that the pattern of a mount stands for.
pub(super) fn matched_start<'a>(prefix: &str, path: &'a str) -> &'a str {
    let next_slash = path.match_indices('/').nth(prefix.matches('/').count());
    next_slash.map_or(path, |(end, _)| &path[..end])
}

/// The part of a matching `path` that stands for the parameter `name`, still encoded.
pub(super) fn capture<'a>(pattern: &str, path: &'a str, name: &str) -> Option<&'a str> {
    segments(pattern).enumerate().find_map(|(position, segment)| match segment {
        Segment::Param(found) if found == name => path.split('/').nth(position),
        Segment::Rest(found) if found == name => path.splitn(position + 1, '/').nth(position),
        _ => None,
    })
}

/// The same for the wildcard, whatever its name.
pub(super) fn capture_rest<'a>(pattern: &str, path: &'a str) -> Option<&'a str> {
    let Segment::Rest(name) = segments(pattern).next_back()? else { return None };
    capture(pattern, path, name)
}

/// Who judges a wildcard that cannot be decoded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wildcard {
    /// The router, as for any other parameter.
    Text,
    /// The handler, which may be a folder or a proxy, and have no need of text.
    Path,
}

/// Refuses a matching `path` if one of its parameters cannot be decoded.
#[cold]
pub(super) fn check_values(pattern: &str, path: &str, wildcard: Wildcard) -> Result<(), HttpError> {
    segments(pattern).zip(path.split('/')).try_for_each(|(segment, text)| match segment {
        Segment::Param(name) => check_value(name, text),
        Segment::Rest(name) if wildcard == Wildcard::Text => {
            check_value(name, capture(pattern, path, name).unwrap_or(text))
        }
        _ => Ok(()),
    })
}

pub(super) fn check_value(name: &str, text: &str) -> Result<(), HttpError> {
    let Some(fault) = url::decoding_fault(text) else { return Ok(()) };
    Err(HttpError::new(400, format!("{name} cannot be {text:?}: {fault}")))
}
