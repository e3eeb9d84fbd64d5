//! Encoding responses.

use std::io::Write;

use super::Version;
use super::syntax::push_decimal;

pub(crate) const CONTINUE: &[u8] = b"HTTP/1.1 100 Continue\r\n\r\n";
pub(crate) const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

/// What the application decides about a response's head. The connection adds the framing.
pub(crate) struct ResponseHead<'a> {
    pub status: u16,
    /// The status line and the first header lines. See [`HeadCache`](super::HeadCache).
    pub first_lines: &'a [u8],
    /// Further header lines, each ending in CRLF.
    pub headers: &'a [u8],
    /// `None` if it is not known in advance.
    pub length: Option<u64>,
    /// The handler gave no body at all, which is not the same as an empty one.
    pub has_no_content: bool,
}

/// How the body that follows a head goes on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BodyEncoding {
    /// Not at all: the answer to HEAD, a 204 or a 304.
    Omitted,
    Length(u64),
    Chunked,
    /// HTTP/1.0 has no chunks, so a body of unknown length ends with the connection.
    UntilClose,
}

impl ResponseHead<'_> {
    /// How the head says the body is framed, whether or not one is sent.
    pub(super) fn framing(&self, version: Version) -> BodyEncoding {
        match (self.status, self.length, version) {
            (..200 | 204, _, _) | (304, None, _) => BodyEncoding::Omitted,
            (_, Some(length), _) => BodyEncoding::Length(length),
            (_, None, Version::Http11) => BodyEncoding::Chunked,
            (_, None, Version::Http10) => BodyEncoding::UntilClose,
        }
    }

    pub(super) fn encode(
        &self,
        framing: BodyEncoding,
        version: Version,
        keep_alive: bool,
        out: &mut Vec<u8>,
    ) {
        out.extend_from_slice(self.first_lines);
        if !self.headers.is_empty() {
            out.extend_from_slice(self.headers);
        }
        match (keep_alive, version) {
            (false, _) => out.extend_from_slice(b"Connection: close\r\n"),
            (true, Version::Http10) => out.extend_from_slice(b"Connection: keep-alive\r\n"),
            (true, Version::Http11) => {}
        }
        match framing {
            BodyEncoding::Length(length) => {
                out.extend_from_slice(b"Content-Length: ");
                push_decimal(out, length);
                out.extend_from_slice(b"\r\n\r\n");
            }
            BodyEncoding::Chunked => out.extend_from_slice(b"Transfer-Encoding: chunked\r\n\r\n"),
            BodyEncoding::Omitted | BodyEncoding::UntilClose => out.extend_from_slice(b"\r\n"),
        }
    }
}

/// Makes a chunk of the bytes in `out` from `start` on. With none it does nothing, as an empty
/// chunk would end the body.
pub(crate) fn frame_chunk(out: &mut Vec<u8>, start: usize) {
    let size = out.len() - start;
    if size > 0 {
        push_chunk_size(out, size);
        let size_line = out.len() - start - size;
        out[start..].rotate_right(size_line);
        out.extend_from_slice(b"\r\n");
    }
}

/// Room for what [`frame_chunk`] adds and for a last chunk, so that a buffer need not double for them.
pub(crate) const CHUNK_FRAMING_BYTES: usize = 32;

pub(crate) fn push_chunk_size(out: &mut Vec<u8>, size: usize) {
    // Writing to a `Vec` cannot fail.
    let _ = write!(out, "{size:x}\r\n");
}
