//! Knowing that a socket is empty, without the read that would only say `WouldBlock`.

use std::io::{self, ErrorKind, Read};

use super::{Socket, unless_blocked};
use crate::event_loop::Ready;
use crate::sys;

/// Whether a socket may have more to give after a read of `count` bytes into room for `most`.
pub(super) fn may_have_more(count: Option<usize>, most: usize, ready: Ready) -> bool {
    // A short read has emptied the socket. But a FIN that came with the data has had its event.
    let trusts_short_read = sys::SHORT_READ_EMPTIES_SOCKET && !ready.hung_up;
    match count {
        None | Some(0) => false,
        Some(count) => count == most || !trusts_short_read,
    }
}

/// For code that reads until `WouldBlock`, as TLS and WebSocket parsers do. Once the socket is known
/// to be empty, this says so without a system call.
pub(super) struct UntilEmpty<'a> {
    pub socket: &'a mut Socket,
    pub ready: &'a mut Ready,
}

impl Read for UntilEmpty<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.ready.readable {
            return Err(ErrorKind::WouldBlock.into());
        }
        let count = unless_blocked(self.socket.read(buffer))?;
        self.ready.readable = may_have_more(count, buffer.len(), *self.ready);
        count.ok_or(ErrorKind::WouldBlock.into())
    }
}
