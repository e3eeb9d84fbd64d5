//! Output that waits for its reader.

use std::io::{self, IoSlice, Write};
use std::mem;
use std::rc::Rc;

/// Bytes that are sent from where they lie, since a copy would cost too much.
pub(crate) enum LargeBody {
    /// The bytes, and how many of them to send.
    Shared(Rc<Vec<u8>>, usize),
    Static(&'static [u8]),
}

impl LargeBody {
    pub fn bytes(&self) -> &[u8] {
        match self {
            LargeBody::Shared(bytes, length) => &bytes[..*length],
            LargeBody::Static(bytes) => bytes,
        }
    }
}

/// Output that the kernel has yet to take: a buffer, and after it perhaps one large body.
#[derive(Default)]
pub(crate) struct OutputQueue {
    /// Append to this to queue bytes.
    pub buffer: Vec<u8>,
    large_body: Option<LargeBody>,
    /// What must follow the large body, such as the end of its chunk.
    suffix: &'static [u8],
    /// Counts through the buffer and on into the large body.
    written: usize,
}

impl OutputQueue {
    pub fn len(&self) -> usize {
        self.buffer.len() + self.large_body().len() - self.written
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty() && self.large_body.is_none()
    }

    /// Whether more may be added, and less than `limit` is waiting.
    pub fn has_room(&self, limit: usize) -> bool {
        self.large_body.is_none() && self.buffer.len() - self.written < limit
    }

    /// Nothing more may be added until all has been written.
    pub fn end_with(&mut self, large_body: LargeBody) {
        self.large_body = Some(large_body);
    }

    pub fn set_suffix(&mut self, suffix: &'static [u8]) {
        self.suffix = suffix;
    }

    pub fn shared_bytes(&self) -> Option<&Rc<Vec<u8>>> {
        match &self.large_body {
            Some(LargeBody::Shared(bytes, _)) => Some(bytes),
            _ => None,
        }
    }

    pub fn take_large_body(&mut self) -> Option<LargeBody> {
        self.large_body.take()
    }

    /// One write, of as much as `to` takes.
    pub fn write_to(&mut self, to: &mut impl Write) -> io::Result<usize> {
        let count = match (self.written.checked_sub(self.buffer.len()), self.large_body()) {
            (None, []) => to.write(&self.buffer[self.written..])?,
            (None, body) => {
                to.write_vectored(&[&self.buffer[self.written..], body].map(IoSlice::new))?
            }
            (Some(into_body), body) => to.write(&body[into_body..])?,
        };
        let unwritten = self.len() - count;
        self.written += count;
        if unwritten == 0 {
            self.buffer.clear();
            self.written = 0;
            if self.large_body.take().is_some() {
                self.buffer.extend_from_slice(mem::take(&mut self.suffix));
            }
        } else if self.large_body.is_none() && self.written >= unwritten {
            // A peer that never quite catches up must not grow the buffer for ever.
            self.buffer.drain(..mem::take(&mut self.written));
        }
        Ok(count)
    }

    /// Writes until it is empty, or `to` fails or would block.
    pub fn write_all_to(&mut self, to: &mut impl Write) -> io::Result<()> {
        while !self.is_empty() {
            self.write_to(to)?;
        }
        to.flush()
    }

    fn large_body(&self) -> &[u8] {
        self.large_body.as_ref().map_or(&[], LargeBody::bytes)
    }
}
