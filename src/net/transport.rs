//! A connection's bytes, plain or through TLS. Servers, clients and upgraded sockets all use it.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::SocketAddr;

use mio::Interest;
use mio::net::TcpStream;

#[cfg(feature = "tls")]
use super::tls::Tls;
use super::{OutputQueue, Socket};
use crate::event_loop::{Loop, Ready, Watch};
use crate::sys;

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

    /// Begins to connect. `watch` hears of its progress.
    pub fn connect(lp: &Loop, address: SocketAddr, watch: Watch) -> io::Result<Transport> {
        let mut stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        lp.poller.registry().register(&mut stream, watch.token(), Transport::INTEREST)?;
        Ok(Transport::new(Socket::Tcp(stream)))
    }

    /// Sends its events to `watch` from now on, starting with what it is ready for already.
    pub fn move_to(&mut self, lp: &Loop, watch: Watch) -> io::Result<()> {
        let source = self.socket.as_source().ok_or(ErrorKind::Unsupported)?;
        lp.poller.registry().reregister(source, watch.token(), Transport::INTEREST)
    }

    /// One read of at most `most` bytes, appended to `buffer`. `Some(0)` is the end of the stream,
    /// and `None` is nothing for now.
    #[inline(always)]
    pub fn receive(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<Option<usize>> {
        let count = unless_blocked(match self.is_encrypted() {
            true => self.read_onto(buffer, most),
            false => self.socket.receive(buffer, most),
        })?;
        // A short read can save the one that would only say `WouldBlock`. But TLS returns a record
        // at a time, whatever is behind it, and a FIN that came with the data has had its event.
        let trusts_short_read =
            sys::SHORT_READ_EMPTIES_SOCKET && !self.is_encrypted() && !self.ready.hung_up;
        self.ready.readable = match count {
            None | Some(0) => false,
            Some(count) => count == most || !trusts_short_read,
        };
        Ok(count)
    }

    fn read_onto(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        let start = buffer.len();
        buffer.resize(start + most, 0);
        let result = self.read(&mut buffer[start..]);
        buffer.truncate(start + result.as_ref().unwrap_or(&0));
        result
    }

    /// Whether [`send`](Self::send) has anything to do. TLS may hold bytes that have left `output`.
    pub fn has_unsent(&self, output: &OutputQueue) -> bool {
        #[cfg(feature = "tls")]
        if self.tls.as_ref().is_some_and(|tls| tls.0.wants_write()) {
            return true;
        }
        !output.is_empty()
    }

    /// One write. Returns how much of `output` it took, or `None` if the socket is full.
    #[inline(always)]
    pub fn send(&mut self, output: &mut OutputQueue) -> io::Result<Option<usize>> {
        let result =
            if output.is_empty() { self.flush().map(|()| 0) } else { output.write_to(self) };
        unless_blocked(result).inspect(|count| self.ready.writable = count.is_some())
    }

    /// Like [`send`](Self::send), but has the kernel take at most `most` bytes of `file`.
    pub fn send_file(
        &mut self,
        file: &File,
        offset: u64,
        most: usize,
    ) -> io::Result<Option<usize>> {
        if self.is_encrypted() {
            return Err(ErrorKind::Unsupported.into());
        }
        let result = self.socket.send_file(file, offset, most);
        unless_blocked(result).inspect(|count| self.ready.writable = count.is_some())
    }

    /// Starts TLS with the session that `start` makes, unless it has started. Takes the handshake as
    /// far as it will go, and says whether it is over.
    #[cfg(feature = "tls")]
    pub fn secure(
        &mut self,
        start: impl FnOnce() -> io::Result<rustls::Connection>,
    ) -> io::Result<bool> {
        let tls = match &mut self.tls {
            Some(tls) => tls,
            none => none.insert(Box::new(Tls(start()?))),
        };
        Ok(unless_blocked(tls.shake_hands(&mut self.socket))?.is_some())
    }

    fn is_encrypted(&self) -> bool {
        #[cfg(feature = "tls")]
        return self.tls.is_some();
        #[cfg(not(feature = "tls"))]
        false
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            return tls.read(&mut self.socket, buffer);
        }
        self.socket.read(buffer)
    }
}

impl Write for Transport {
    #[inline(always)]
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

/// `None` in place of the error that only means "later".
pub(crate) fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
