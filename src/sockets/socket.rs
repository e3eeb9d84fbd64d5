//! The kinds of socket that a transport can have under it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, IoSlice, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::rc::Rc;

use mio::net::{TcpStream, UnixStream};

use crate::sys;

/// Both directions of a connection that exists only in memory.
#[derive(Default)]
pub(crate) struct Wire {
    pub to_server: VecDeque<u8>,
    pub to_client: Vec<u8>,
    pub is_finished: bool,
    pub has_client_left: bool,
}

impl Wire {
    /// With this much unread it takes no more, as a socket would not.
    const WINDOW_BYTES: usize = 256 * 1024;

    pub fn is_full(&self) -> bool {
        self.to_client.len() >= Wire::WINDOW_BYTES
    }

    fn output(&mut self) -> io::Result<&mut Vec<u8>> {
        match self.has_client_left {
            true => Err(io::ErrorKind::BrokenPipe.into()),
            false if self.is_full() => Err(io::ErrorKind::WouldBlock.into()),
            false => Ok(&mut self.to_client),
        }
    }
}

/// The server's end of a [`Wire`].
pub(crate) struct WireEnd(pub Rc<RefCell<Wire>>);

impl Drop for WireEnd {
    fn drop(&mut self) {
        self.0.borrow_mut().is_finished = true;
    }
}

pub(crate) enum Socket {
    Tcp(TcpStream),
    /// What is written is at once in the peer's queue, so nothing is ever unacknowledged.
    Unix(UnixStream),
    /// For tests of handlers.
    Memory(WireEnd),
}

impl Socket {
    pub fn as_source(&mut self) -> Option<&mut dyn mio::event::Source> {
        match self {
            Socket::Tcp(stream) => Some(stream),
            Socket::Unix(stream) => Some(stream),
            Socket::Memory(_) => None,
        }
    }

    /// Appends at most `most` bytes to `buffer`. Zero means EOF.
    #[inline(always)]
    pub fn receive(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        match self {
            Socket::Tcp(stream) => sys::receive(stream.as_fd(), buffer, most),
            Socket::Unix(stream) => sys::receive(stream.as_fd(), buffer, most),
            Socket::Memory(end) => {
                let wire = &mut *end.0.borrow_mut();
                let count = wire.to_server.len().min(most);
                buffer.extend(wire.to_server.drain(..count));
                let is_waiting = count == 0 && !wire.has_client_left;
                if is_waiting { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(count) }
            }
        }
    }

    pub fn send_fin(&mut self) -> io::Result<()> {
        match self {
            Socket::Tcp(stream) => stream.shutdown(Shutdown::Write),
            Socket::Unix(stream) => stream.shutdown(Shutdown::Write),
            Socket::Memory(end) => {
                end.0.borrow_mut().is_finished = true;
                Ok(())
            }
        }
    }

    /// How many written bytes may still be on their way to the peer.
    pub fn unacknowledged(&self) -> u32 {
        let Socket::Tcp(stream) = self else { return 0 };
        let bytes = sys::unacknowledged_bytes(stream.as_fd()).unwrap_or(0);
        // The kernel keeps its count after a reset, though those bytes are going nowhere.
        if bytes > 0 && stream.peer_addr().is_ok() { bytes } else { 0 }
    }

    /// A number that falls as the peer takes output, even on a Unix socket.
    pub fn queued(&self) -> u32 {
        match self {
            Socket::Unix(stream) => sys::unacknowledged_bytes(stream.as_fd()).unwrap_or(0),
            _ => self.unacknowledged(),
        }
    }

    /// Whether the peer has reset the connection, or has stopped answering.
    pub fn is_reset(&self) -> bool {
        matches!(self, Socket::Tcp(stream) if !matches!(stream.take_error(), Ok(None)))
    }

    /// For a peer that has sent FIN, and so would not tell us if it went away. TCP's keep-alive
    /// probes draw a reset from one that has.
    pub fn probe_peer(&self) {
        if let Socket::Tcp(stream) = self {
            // At worst we learn of it at the next write.
            let _ = sys::probe_peer(stream.as_fd());
        }
    }

    /// Makes the coming close a reset, which no client mistakes for the end of a body.
    pub fn reset_on_close(&self) {
        if let Socket::Tcp(stream) = self {
            // At worst the close is an ordinary one.
            let _ = sys::reset_on_close(stream.as_fd());
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Socket::Tcp(stream) => stream.read(buffer),
            Socket::Unix(stream) => stream.read(buffer),
            Socket::Memory(end) => end.0.borrow_mut().to_server.read(buffer),
        }
    }
}

impl Write for Socket {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Socket::Tcp(stream) => stream.write(bytes),
            Socket::Unix(stream) => stream.write(bytes),
            Socket::Memory(end) => end.0.borrow_mut().output()?.write(bytes),
        }
    }

    fn write_vectored(&mut self, pieces: &[IoSlice]) -> io::Result<usize> {
        match self {
            Socket::Tcp(stream) => stream.write_vectored(pieces),
            Socket::Unix(stream) => stream.write_vectored(pieces),
            Socket::Memory(end) => end.0.borrow_mut().output()?.write_vectored(pieces),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `None` in place of the error that only means "later".
pub(crate) fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
