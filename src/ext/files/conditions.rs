//! Which version of a file this is, and whether a request wants it (RFC 9110, section 13).

use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::ops::Range;
use std::time::SystemTime;

use super::{date, range};
use crate::proto::HttpDate;
use crate::proto::syntax::{is_name, list};
use crate::{HttpError, Request};

/// The years 1990 to 9999. Reproducible builds give every release one made-up date, such as Nix's
/// 1970, ZIP's 1980 or npm's 1985, which tells no two versions apart.
const REAL_DATES: Range<u64> = 631_152_000..253_402_300_800;

/// Its header values are ready-made, as a cached file is sent many times.
#[derive(Clone, Copy)]
pub(super) struct Version {
    /// Sixteen hex digits in quotes.
    tag: [u8; 18],
    /// In seconds since 1970, and as text.
    modified: Option<(u64, [u8; 29])>,
}

/// How much of a file a request wants.
pub(super) enum Wanted {
    Whole,
    /// Within the file, and not empty.
    Part(Range<u64>),
    /// Its client has this version already.
    Nothing,
}

/// What a request's headers say of one version. Each is `None` if there is no such header.
#[derive(Default)]
struct Conditions<'a> {
    if_match: Option<bool>,
    if_none_match: Option<bool>,
    if_unmodified_since: Option<&'a [u8]>,
    if_modified_since: Option<&'a [u8]>,
    if_range: Option<&'a [u8]>,
    range: Option<&'a [u8]>,
}

impl Version {
    /// `identity` is anything that changes whenever the bytes do.
    pub fn new(identity: &[u8], modified: Option<u64>) -> Version {
        let mut hasher = DefaultHasher::new();
        hasher.write(identity);
        let (hash, mut tag) = (hasher.finish(), [b'"'; 18]);
        for (place, digit) in tag[1..17].iter_mut().enumerate() {
            *digit = b"0123456789abcdef"[(hash >> (4 * place)) as usize % 16];
        }
        // Until its second is over, another edit could leave the file with the same date.
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let modified = modified.filter(|&time| is_real_date(time) && time < now());
        Version { tag, modified: modified.and_then(|time| Some((time, date_text(time)?))) }
    }

    pub fn tag(&self) -> &[u8] {
        &self.tag
    }

    pub fn last_modified(&self) -> Option<&[u8]> {
        self.modified.as_ref().map(|(_, text)| &text[..])
    }

    /// A date is too coarse to overrule a tag, so it counts only when the request has none.
    pub fn judge(&self, req: &Request, length: u64) -> Result<Wanted, HttpError> {
        let asked = self.conditions_in(req);
        let is_expected =
            asked.if_match.or_else(|| self.is_unchanged_since(asked.if_unmodified_since?));
        // Not "no newer", as a file that is rolled back gets an older date.
        let is_cached =
            asked.if_none_match.or_else(|| Some(self.has_date(asked.if_modified_since?)));
        let applies = |_: &&[u8]| req.method() == "GET" && self.fits_other_parts(&asked);
        let part = asked.range.filter(applies).and_then(|header| range::parse(header, length));
        match part {
            _ if is_expected == Some(false) => {
                Err(HttpError::new(412, "the file is another version"))
            }
            _ if is_cached == Some(true) => Ok(Wanted::Nothing),
            None => Ok(Wanted::Whole),
            Some(part) if part.is_empty() => {
                let error = HttpError::new(416, "the range has none of the file's bytes");
                Err(error.header("Content-Range", format!("bytes */{length}")))
            }
            Some(part) => Ok(Wanted::Part(part)),
        }
    }

    /// A list of tags may be spread over several headers.
    fn conditions_in<'a>(&self, req: &'a Request) -> Conditions<'a> {
        let mut asked = Conditions::default();
        let is_ours = |tag: &[u8]| tag == self.tag;
        // A weak tag promises the same meaning, which is enough for a cache, but not the same bytes.
        let is_like_ours = |tag: &[u8]| is_ours(tag.strip_prefix(b"W/").unwrap_or(tag));
        for (name, value) in req.headers() {
            if is_name(name, b"if-none-match") {
                *asked.if_none_match.get_or_insert(false) |=
                    value == b"*" || list(value).any(is_like_ours);
            } else if is_name(name, b"if-match") {
                *asked.if_match.get_or_insert(false) |= value == b"*" || list(value).any(is_ours);
            } else if is_name(name, b"if-modified-since") {
                asked.if_modified_since.get_or_insert(value);
            } else if is_name(name, b"if-unmodified-since") {
                asked.if_unmodified_since.get_or_insert(value);
            } else if is_name(name, b"if-range") {
                asked.if_range.get_or_insert(value);
            } else if is_name(name, b"range") {
                asked.range.get_or_insert(value);
            }
        }
        asked
    }

    /// Whether a part of this version would fit those that the client has. A date in `If-Range` cannot
    /// show that, as two versions may have one date (RFC 9110, section 13.1.5).
    fn fits_other_parts(&self, asked: &Conditions) -> bool {
        let date = asked.if_unmodified_since.filter(|_| asked.if_match.is_none());
        match asked.if_range {
            Some(tag) => tag == self.tag,
            None => date.is_none_or(|date| self.has_date(date)),
        }
    }

    fn has_date(&self, date: &[u8]) -> bool {
        self.modified.is_some_and(|(modified, _)| date::parse(date) == Some(modified))
    }

    /// `None` unless both sides have a date.
    fn is_unchanged_since(&self, date: &[u8]) -> Option<bool> {
        Some(self.modified?.0 <= date::parse(date)?)
    }
}

pub(super) fn is_real_date(seconds_since_1970: u64) -> bool {
    REAL_DATES.contains(&seconds_since_1970)
}

fn date_text(seconds_since_1970: u64) -> Option<[u8; 29]> {
    let mut text = [0; 29];
    write!(&mut text[..], "{}", HttpDate(seconds_since_1970)).ok().map(|()| text)
}
