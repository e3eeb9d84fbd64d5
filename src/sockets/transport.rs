//! A connection's bytes, plain or through TLS. Servers, clients and upgraded sockets all use it.

use std::io::{self, IoSlice, Read, Write};

use mio::Interest;

use super::until_empty::{UntilEmpty, may_have_more};
#[cfg(feature = "tls")]
use super::{Session, tls::Tls};
use super::{Socket, unless_blocked};
use crate::event_loop::Ready;
use crate::stream::OutputQueue;

/// What one `send` may encrypt. That takes time, and other connections are waiting.
const ENCRYPTED_WRITE_BYTES: usize = 64 * 1024;

/// Nothing here blocks. Its [`OutputQueue`] is kept beside it, so that an idle connection has none.
pub(crate) struct Transport {
    pub socket: Socket,
    /// Events are edge-triggered, so readiness is remembered until a read or write disproves it.
    pub ready: Ready,
    #[cfg(feature = "tls")]
    tls: Option<Box<Tls>>,
}

impl Transport {
    /// Both from the start, so that a socket need not be registered again as its needs change.
    pub const INTEREST: Interest = Interest::READABLE.add(Interest::WRITABLE);

    pub fn new(socket: Socket) -> Transport {
        Transport {
            socket,
            ready: Ready { writable: true, ..Ready::default() },
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    /// One read of at most `most` bytes, appended to `buffer`. `Some(0)` is the end of the stream,
    /// and `None` is nothing for now.
    #[inline(always)]
    pub fn receive(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<Option<usize>> {
        #[cfg(feature = "tls")]
        if self.is_encrypted() {
            return self.receive_records(buffer, most);
        }
        let count = unless_blocked(self.socket.receive(buffer, most))?;
        self.ready.readable = may_have_more(count, most, self.ready);
        Ok(count)
    }

    /// Like `Read::read`, for a caller that gets the socket's events and keeps them in `ready`.
    pub fn read_while(&mut self, buffer: &mut [u8], ready: &mut Ready) -> io::Result<usize> {
        let mut from = UntilEmpty { socket: &mut self.socket, ready };
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            let most = buffer.len();
            let copy = |bytes: &[u8]| buffer[..bytes.len()].copy_from_slice(bytes);
            return tls.read(&mut from, most, copy);
        }
        from.read(buffer)
    }

    /// For a caller that does not get them: the socket may have both input and a FIN.
    pub fn readiness_unknown() -> Ready {
        Ready { readable: true, hung_up: true, ..Ready::default() }
    }

    /// Whether [`send`](Self::send) has anything to do. TLS may hold bytes that have left `output`.
    pub fn has_unsent(&self, output: &OutputQueue) -> bool {
        !output.is_empty() || self.held_output() > 0
    }

    /// One write. Returns how much of `output` it took, or `None` if the socket is full.
    #[inline(always)]
    pub fn send(&mut self, output: &mut OutputQueue) -> io::Result<Option<usize>> {
        let result = match self.is_encrypted() {
            true => self.send_records(output),
            false => output.write_to(&mut self.socket),
        };
        unless_blocked(result).inspect(|count| self.ready.writable = count.is_some())
    }

    /// Any progress is a success, even if it was only with what TLS held.
    fn send_records(&mut self, output: &mut OutputQueue) -> io::Result<usize> {
        let (held, mut total) = (self.held_output(), 0);
        let mut result = self.flush();
        while result.is_ok() && !output.is_empty() && total < ENCRYPTED_WRITE_BYTES {
            result = output.write_to(self).map(|count| total += count);
        }
        let has_moved = total > 0 || self.held_output() < held;
        if has_moved { Ok(total) } else { result.map(|()| 0) }
    }

    /// Ends the output: with `close_notify` if it is encrypted and whole, and then with FIN. TLS may
    /// have to hold both for a later [`send`](Self::send).
    pub fn finish(&mut self) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            return tls.finish(&mut self.socket);
        }
        self.socket.send_fin()
    }

    /// For a socket that is about to be closed with all its output sent.
    pub fn notify_of_close(&mut self) {
        if self.is_encrypted() {
            // At worst the peer sees the end with no `close_notify`.
            let _ = self.finish();
        }
    }

    /// A number that falls as the peer takes output.
    pub fn queued(&self) -> u32 {
        self.socket.queued().saturating_add(self.held_output() as u32)
    }
}

#[cfg(feature = "tls")]
impl Transport {
    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    /// Whether TLS has input that `receive` has yet to give, if only part of a record.
    pub fn holds_input(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.unread() > 0)
    }

    fn held_output(&self) -> usize {
        self.tls.as_ref().map_or(0, |tls| tls.unsent())
    }

    /// The memory that TLS holds for a handshake, or for bytes on their way in or out.
    pub fn held_bytes(&self) -> u64 {
        self.tls.as_ref().map_or(0, |tls| tls.held_bytes() as u64)
    }

    pub fn encrypted_bytes_received(&self) -> u64 {
        self.tls.as_ref().map_or(0, |tls| tls.received())
    }

    /// How many of the bytes that were written the peer has yet to acknowledge, and 1 for a FIN.
    pub fn unacknowledged(&self) -> u64 {
        let in_kernel = self.socket.unacknowledged();
        self.tls.as_ref().map_or(in_kernel.into(), |tls| tls.undelivered(in_kernel as usize) as u64)
    }

    /// The output is not whole, so TLS must not say at its end that it is.
    pub fn mark_cut(&mut self) {
        self.tls.iter_mut().for_each(|tls| tls.mark_cut());
    }

    /// After a failed handshake: sends the alert that says why, and goes back to the bare socket.
    pub fn abandon_tls(&mut self) {
        // At worst the peer does not learn why.
        let _ = self.flush();
        self.tls = None;
    }

    /// Starts TLS, with the first bytes of the handshake if they have been read already.
    pub fn start_tls(&mut self, session: rustls::Connection, mut read: &[u8]) -> io::Result<()> {
        let tls = self.tls.insert(Box::new(Tls::new(session)));
        while !read.is_empty() && tls.decrypt_more(&mut read)? > 0 {}
        Ok(())
    }

    /// Takes the handshake as far as it will go, and once it is over, says what it has settled.
    /// The peer may send `most` bytes for it.
    pub fn shake_hands(&mut self, most: u64) -> io::Result<Option<Session>> {
        let tls = self.tls.as_mut().ok_or(io::ErrorKind::Unsupported)?;
        let is_over = unless_blocked(tls.shake_hands(&mut self.socket, most))?.is_some();
        // A request may be right behind the handshake's last message.
        self.ready.readable = is_over;
        Ok(is_over.then(|| Session::of(&tls.session)))
    }

    /// Reads on through the records, so that one call gives all that has arrived, as it does
    /// without TLS. The end, or an error, waits for the next call if there are bytes before it.
    fn receive_records(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<Option<usize>> {
        let Some(tls) = &mut self.tls else { return Ok(None) };
        let mut total = 0;
        self.ready.readable = true;
        let mut from = UntilEmpty { socket: &mut self.socket, ready: &mut self.ready.clone() };
        while total < most {
            let append = |bytes: &[u8]| buffer.extend_from_slice(bytes);
            match unless_blocked(tls.read(&mut from, most - total, append)) {
                Ok(Some(count @ 1..)) => total += count,
                Ok(Some(0)) | Err(_) if total > 0 => break,
                last => {
                    self.ready.readable = false;
                    return if total > 0 { Ok(Some(total)) } else { last };
                }
            }
        }
        Ok(Some(total))
    }
}

/// Without TLS there is nothing between the caller and the socket.
#[cfg(not(feature = "tls"))]
impl Transport {
    pub fn is_encrypted(&self) -> bool {
        false
    }

    pub fn holds_input(&self) -> bool {
        false
    }

    fn held_output(&self) -> usize {
        0
    }

    pub fn held_bytes(&self) -> u64 {
        0
    }

    pub fn encrypted_bytes_received(&self) -> u64 {
        0
    }

    pub fn unacknowledged(&self) -> u64 {
        self.socket.unacknowledged().into()
    }

    pub fn mark_cut(&mut self) {}

    pub fn abandon_tls(&mut self) {}
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_while(buffer, &mut Transport::readiness_unknown())
    }
}

impl Write for Transport {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.is_encrypted() {
            true => self.write_vectored(&[IoSlice::new(bytes)]),
            false => self.socket.write(bytes),
        }
    }

    fn write_vectored(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            return tls.write(&mut self.socket, pieces);
        }
        self.socket.write_vectored(pieces)
    }

    fn flush(&mut self) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            return tls.flush(&mut self.socket);
        }
        Ok(())
    }
}
