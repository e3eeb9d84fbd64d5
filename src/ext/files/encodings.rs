//! Choosing between a file and the compressed copies beside it (RFC 9110, section 12.5.3).

use std::path::Path;
use std::{iter, mem, str};

use super::entry::{Entry, Found};
use super::path::with_ending;
use super::stamp::FileTime;
use crate::proto::syntax::list;
use crate::{HttpError, Request};

/// Each encoding with its files' ending. The one that is usually smallest is first, and wins a tie.
const ENCODINGS: [(&str, &str); 3] = [("br", ".br"), ("zstd", ".zst"), ("gzip", ".gz")];

/// A deploy writes a file and its copies within about this long, in any order.
const DEPLOY_SECONDS: i64 = 2;

/// The best copy of the `plain` file at `path` that the client takes, with its encoding.
pub(super) fn find_copy(
    req: &Request,
    path: &Path,
    plain: &Found,
    find: impl Fn(&Path) -> Result<Entry, HttpError>,
) -> Option<(Found, &'static str)> {
    for (encoding, ending) in accepted(req) {
        // If a copy cannot be opened, the plain file will do.
        let Ok(Entry::File(copy)) = find(&with_ending(path, ending)) else { continue };
        if !is_stale(&copy, plain) {
            return Some((copy, encoding));
        }
        log::debug!("the {ending} copy of {path:?} is not served: it is older than the file");
    }
    None
}

/// Those that the client takes, its favourite first.
fn accepted(req: &Request) -> impl Iterator<Item = (&'static str, &'static str)> {
    let weight_of = |name| weight(req, "accept-encoding", name);
    let (of_others, of_plain) = (weight_of("*").unwrap_or(0), weight_of("identity").unwrap_or(0));
    let mut weighed = ENCODINGS.map(|it| (it, weight_of(it.0).unwrap_or(of_others)));
    iter::from_fn(move || {
        // Of those that tie, this takes the last.
        let (best, weight) = weighed.iter_mut().rev().max_by_key(|(_, weight)| *weight)?;
        let weight = mem::take(weight);
        (weight > 0 && weight >= of_plain).then_some(*best)
    })
}

/// The `q` of `member` in a header such as `gzip, br;q=0.5`, in thousandths. The default is 1.
pub(super) fn weight(req: &Request, header: &str, member: &str) -> Option<u32> {
    let values = req.headers().filter(|(name, _)| name.eq_ignore_ascii_case(header));
    values.flat_map(|(_, value)| list(value)).find_map(|item| {
        let mut parts = str::from_utf8(item).ok()?.split(';').map(str::trim);
        parts.next().filter(|name| name.eq_ignore_ascii_case(member))?;
        let q = parts.filter_map(|it| it.split_once('=')).find(|(name, _)| is_q(name));
        Some(q.map_or(1000, |(_, number)| thousandths(number.trim())))
    })
}

fn thousandths(number: &str) -> u32 {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    format!("{whole}{fraction:0<3.3}").parse().unwrap_or(0)
}

fn is_q(name: &str) -> bool {
    name.trim().eq_ignore_ascii_case("q")
}

/// Whether the file was edited, or rolled back, after it was compressed.
fn is_stale(copy: &Found, plain: &Found) -> bool {
    let Some((copy, plain)) = copy.stamp.zip(plain.stamp) else { return false };
    // Some compressors give the copy its file's time, but without the fraction of a second. Then
    // the change time says when the copy was made.
    let lacks_fraction = copy.modified == FileTime { nanos: 0, ..plain.modified };
    let is_edited =
        copy.modified < plain.modified && (!lacks_fraction || copy.changed < plain.modified);
    // A file that is put back has its old date, but the change time says when it came.
    let came_later = plain.changed.seconds.saturating_sub(copy.changed.seconds) > DEPLOY_SECONDS;
    is_edited || copy.modified > plain.modified && came_later
}
