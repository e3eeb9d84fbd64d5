//! A connection's input and output buffers.

use std::io;
use std::mem;
use std::rc::Rc;

use crate::http::socket::Socket;

/// A buffer that has grown past this is freed after use, not kept for the next request.
const MAX_KEPT_BYTES: usize = 16 * 1024;

#[inline]
pub(super) fn clear_for_reuse(buffer: &mut Vec<u8>) {
    buffer.clear();
    if buffer.capacity() > MAX_KEPT_BYTES {
        *buffer = Vec::new();
    }
}

/// Input that has been read and not yet used.
///
/// Every read goes into the server's one shared buffer, which is then lent to the connection.
/// Usually all of it is used during that visit. Only what is left over is copied.
#[derive(Default)]
pub(super) struct Input {
    bytes: Vec<u8>,
    used: usize,
    is_on_loan: bool,
}

impl Input {
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.used == self.bytes.len()
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.used += count;
    }

    pub fn discard(&mut self) {
        self.used = self.bytes.len();
    }

    /// Adds what has just been read into `shared`.
    #[inline]
    pub fn take_in(&mut self, shared: &mut Vec<u8>) {
        if self.is_empty() {
            mem::swap(&mut self.bytes, shared);
            self.is_on_loan = true;
        } else {
            self.bytes.drain(..self.used);
            self.bytes.extend_from_slice(shared);
        }
        self.used = 0;
    }

    /// Returns the shared buffer, if it is here.
    #[inline]
    pub fn give_back(&mut self, shared: &mut Vec<u8>) {
        if mem::take(&mut self.is_on_loan) {
            mem::swap(&mut self.bytes, shared);
            self.bytes.clear();
            if self.used < shared.len() {
                self.bytes.extend_from_slice(&shared[self.used..]);
            }
            self.used = 0;
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        clear_for_reuse(&mut self.bytes);
        self.used = 0;
    }
}

/// Output that the kernel has yet to take: a buffer, and after it perhaps one large body.
#[derive(Default)]
pub(super) struct Output {
    pub buffer: Vec<u8>,
    /// The bytes, and how many of them to send.
    large_body: Option<(Rc<Vec<u8>>, usize)>,
    /// Counts through the buffer and on into the large body.
    written: usize,
}

impl Output {
    #[inline]
    fn large_body(&self) -> &[u8] {
        self.large_body.as_ref().map_or(&[], |(bytes, length)| &bytes[..*length])
    }

    #[inline]
    fn len(&self) -> usize {
        self.buffer.len() + self.large_body().len() - self.written
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty() && self.large_body.is_none()
    }

    /// Whether more may be added, and less than `limit` is waiting.
    #[inline]
    pub fn has_room(&self, limit: usize) -> bool {
        self.large_body.is_none() && self.buffer.len() - self.written < limit
    }

    /// Nothing more may be added until all has been written.
    pub fn end_with(&mut self, large_body: Rc<Vec<u8>>, length: usize) {
        self.large_body = Some((large_body, length));
    }

    #[inline(always)]
    pub fn write_to(&mut self, socket: &mut Socket) -> io::Result<usize> {
        let unwritten = self.len();
        let count = match self.written.checked_sub(self.buffer.len()) {
            None => socket.send(&self.buffer[self.written..], self.large_body())?,
            Some(into_body) => socket.send(&self.large_body()[into_body..], &[])?,
        };
        self.written += count;
        if count == unwritten {
            self.buffer.clear();
            (self.large_body, self.written) = (None, 0);
        } else if self.large_body.is_none() && self.written >= self.len() {
            // A pipelining client that never quite catches up must not grow the buffer for ever.
            self.buffer.drain(..mem::take(&mut self.written));
        }
        Ok(count)
    }
}
