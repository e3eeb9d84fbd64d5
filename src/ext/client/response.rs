//! What a call gets back.

use std::borrow::Cow;

use crate::proto::syntax::{find_header, header_lines};

/// A response, with any status. Redirects are not followed, and nothing is decompressed.
///
/// From [`send`](super::RequestBuilder::send) it is whole. A [`CallListener`](super::CallListener)
/// gets one with only as much of the body as came with the head.
///
/// A response that bends the rules is accepted if its meaning is clear: folded headers, stray spaces, a
/// version up to HTTP/1.9, or no blank line after the last chunk. With a `Transfer-Encoding` that does
/// not end in `chunked`, the body lasts until the connection ends. A 204, a 304 and the answer to HEAD
/// have no body, whatever their headers say.
///
/// It is `Malformed` if the body's end is in doubt: it has lengths that disagree, or a
/// `Transfer-Encoding` with a length or in HTTP/1.0. So are a status below 100, and a 101 that was not
/// asked for.
#[derive(Clone, Debug)]
pub struct Response {
    pub(super) status: u16,
    /// Lines for [`header_lines`].
    pub(super) headers: Vec<u8>,
    pub(super) body: Vec<u8>,
}

impl Response {
    /// The status code, from 200 to 999, or 101 after [`upgrade`](super::RequestBuilder::upgrade).
    /// HTTP defines none above 599; treat those as a 5xx.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The first header called `name`, in any letter case, if its value is UTF-8.
    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(find_header(&self.headers, name)?).ok()
    }

    /// Every header, in the order sent.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let lines = header_lines(&self.headers);
        lines.filter_map(|(name, value)| Some((std::str::from_utf8(name).ok()?, value)))
    }

    /// The body, out of its chunks. Any other coding that `Transfer-Encoding` names is still on it.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body as text, with U+FFFD for whatever is not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.body())
    }

    /// The body, without a copy.
    pub fn into_body(self) -> Vec<u8> {
        self.body
    }
}
