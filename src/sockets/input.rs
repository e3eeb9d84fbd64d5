//! Input that has been read from a socket.

use std::{io, mem};

use super::Transport;

/// A buffer that has grown past this is freed after use, not kept for the next request.
const MAX_KEPT_BYTES: usize = 16 * 1024;

pub(crate) fn clear_for_reuse(buffer: &mut Vec<u8>) {
    buffer.clear();
    if buffer.capacity() > MAX_KEPT_BYTES {
        *buffer = Vec::new();
    }
}

/// Input that has been read and not yet used.
///
/// Every read goes into the server's one shared buffer, which is then lent to the connection.
/// Usually all of it is used there and then. Only what is left over is copied.
#[derive(Default)]
pub(crate) struct InputBuffer {
    bytes: Vec<u8>,
    used: usize,
    is_on_loan: bool,
}

impl InputBuffer {
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    pub fn is_empty(&self) -> bool {
        self.used == self.bytes.len()
    }

    pub fn consume(&mut self, count: usize) {
        self.used += count;
    }

    pub fn discard(&mut self) {
        self.used = self.bytes.len();
    }

    /// Reads at most `most` bytes into `shared`, and adds them. Returns what the transport did.
    #[inline(always)]
    pub fn read(
        &mut self,
        from: &mut Transport,
        shared: &mut Vec<u8>,
        most: usize,
    ) -> io::Result<Option<usize>> {
        self.give_back(shared);
        shared.clear();
        let count = from.receive(shared, most)?;
        if shared.is_empty() {
            return Ok(count);
        } else if self.is_empty() {
            mem::swap(&mut self.bytes, shared);
            self.is_on_loan = true;
        } else {
            self.bytes.drain(..self.used);
            self.bytes.extend_from_slice(shared);
        }
        self.used = 0;
        Ok(count)
    }

    /// Returns the shared buffer, if it is here.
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

    /// Drops the bytes that have been used, and lends out the buffer that has the rest.
    pub fn compact(&mut self) -> &mut Vec<u8> {
        if self.is_empty() || self.used > self.bytes.len() / 2 {
            self.bytes = self.bytes.split_off(mem::take(&mut self.used));
        }
        &mut self.bytes
    }

    pub fn clear(&mut self) {
        clear_for_reuse(&mut self.bytes);
        self.used = 0;
    }
}
