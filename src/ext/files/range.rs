//! The `Range` header (RFC 9110, section 14).

use std::ops::Range;

use crate::proto::syntax::{decimal, list};

/// The part of a file of `length` bytes that `header` asks for, which may be empty.
///
/// A server may always answer with the whole file. So this is `None` for another unit, for a range
/// that is not valid, and for several ranges.
pub(super) fn parse(header: &[u8], length: u64) -> Option<Range<u64>> {
    let (unit, ranges) = split(header, b'=')?;
    let mut ranges = list(ranges);
    let range = ranges.next()?;
    if !unit.eq_ignore_ascii_case(b"bytes") || ranges.next().is_some() {
        return None;
    }
    match split(range, b'-')? {
        // The end of an empty file is all of it, which `Content-Range` has no way to say.
        (b"", _) if length == 0 => None,
        (b"", count) => Some(length.saturating_sub(decimal(count)?)..length),
        (first, b"") => Some(decimal(first)?..length),
        (first, last) => {
            let (first, last) = (decimal(first)?, decimal(last)?);
            (first <= last).then(|| first..last.saturating_add(1).min(length))
        }
    }
}

fn split(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|&byte| byte == separator)?;
    Some((text[..at].trim_ascii(), text[at + 1..].trim_ascii()))
}
