//! A response's body that the server takes a piece at a time, as its client reads.

use std::io::{self, Read};
use std::rc::Rc;

use crate::proto::CHUNK_FRAMING_BYTES;
use crate::sockets::Transport;
use crate::stream::{LargeBody, OutputQueue};

/// Up to this size, copying a body next to its head is cheaper than keeping it apart.
pub(crate) const SMALL_BODY_BYTES: usize = 16 * 1024;

pub(crate) trait PulledBody {
    /// Adds at most `left` bytes to `out`, and copies at most `room`. Returns how many it added, and
    /// whether it has run out.
    fn pull(&mut self, left: u64, room: u64, out: &mut OutputQueue) -> io::Result<(u64, bool)>;

    /// Whether its next piece is to go by `send`.
    fn skips_output(&self) -> bool {
        false
    }

    /// Writes to the socket itself, as `Transport::send` does. After an error it is pulled instead.
    fn send(&mut self, _: &mut Transport) -> io::Result<Option<usize>> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl<R: Read> PulledBody for R {
    fn pull(&mut self, left: u64, room: u64, out: &mut OutputQueue) -> io::Result<(u64, bool)> {
        let most = left.min(room);
        out.buffer.reserve_exact(most as usize + CHUNK_FRAMING_BYTES);
        let size = self.take(most).read_to_end(&mut out.buffer)? as u64;
        Ok((size, size < most))
    }
}

/// Pieces in memory, of which only the small ones are copied.
pub(super) struct Pieces<I>(pub I);

impl<I: Iterator<Item = Rc<Vec<u8>>>> PulledBody for Pieces<I> {
    fn pull(&mut self, left: u64, room: u64, out: &mut OutputQueue) -> io::Result<(u64, bool)> {
        let Some(piece) = self.0.next() else { return Ok((0, true)) };
        let size = left.min(piece.len() as u64) as usize;
        match size > SMALL_BODY_BYTES.min(room as usize) {
            true => out.end_with(LargeBody::Shared(piece, size)),
            false => out.buffer.extend_from_slice(&piece[..size]),
        }
        Ok((size as u64, false))
    }
}
