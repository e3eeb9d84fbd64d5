//! Which version of a file this is, and whether a request wants it (RFC 9110, section 13).

use std::hash::{DefaultHasher, Hasher};
use std::time::SystemTime;

use crate::Request;
use crate::proto::HttpDate;
use crate::proto::syntax::list;

#[derive(Clone, Copy)]
pub(super) struct Version {
    /// Sixteen hex digits in quotes.
    tag: [u8; 18],
    /// In seconds since 1970.
    modified: Option<u64>,
}

pub(super) enum Verdict {
    Send,
    NotModified,
    Failed,
}

/// A weak tag promises the same meaning, which is enough for a cache, but not the same bytes.
#[derive(Clone, Copy, PartialEq)]
enum Comparison {
    Strong,
    Weak,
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
        // A client that was given a date in the future would miss every change until then.
        let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Version { tag, modified: modified.map(|time| time.min(now())) }
    }

    pub fn tag(&self) -> &[u8] {
        &self.tag
    }

    pub fn modified(&self) -> Option<u64> {
        self.modified
    }

    /// A date is too coarse to overrule a tag, so it counts only when the request has none.
    pub fn judge(&self, req: &Request) -> Verdict {
        let is_expected = self
            .is_listed(req, "if-match", Comparison::Strong)
            .or_else(|| self.is_unchanged_since(req, "if-unmodified-since"));
        let is_cached = self
            .is_listed(req, "if-none-match", Comparison::Weak)
            .or_else(|| self.is_unchanged_since(req, "if-modified-since"));
        match (is_expected, is_cached) {
            (Some(false), _) => Verdict::Failed,
            (_, Some(true)) => Verdict::NotModified,
            _ => Verdict::Send,
        }
    }

    /// Whether a part of this version would fit the part that the client has.
    pub fn resumes(&self, req: &Request) -> bool {
        req.header("if-range").is_none_or(|value| match HttpDate::parse(value) {
            Some(HttpDate(date)) => self.modified == Some(date),
            None => value.as_bytes() == self.tag,
        })
    }

    /// `None` if the request has no such header. The list may be spread over several.
    fn is_listed(&self, req: &Request, header: &str, comparison: Comparison) -> Option<bool> {
        let is_ours = |tag: &[u8]| match tag.strip_prefix(b"W/") {
            Some(weak) => comparison == Comparison::Weak && weak == self.tag,
            None => tag == self.tag,
        };
        let mut is_listed = None;
        for (name, tags) in req.headers() {
            if name.eq_ignore_ascii_case(header) {
                *is_listed.get_or_insert(false) |= tags == b"*" || list(tags).any(is_ours);
            }
        }
        is_listed
    }

    /// `None` unless both sides have a date.
    fn is_unchanged_since(&self, req: &Request, header: &str) -> Option<bool> {
        Some(self.modified? <= HttpDate::parse(req.header(header)?)?.0)
    }
}
