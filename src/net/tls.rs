//! TLS between a transport and its socket, by rustls.

use std::io::{self, IoSlice, Read, Write};

use super::socket::Socket;

/// Each method gives `WouldBlock` when it needs more from the socket.
pub(super) struct Tls(pub rustls::Connection);

impl Tls {
    pub fn shake_hands(&mut self, socket: &mut Socket) -> io::Result<()> {
        while self.0.is_handshaking() {
            self.0.complete_io(socket)?;
        }
        Ok(())
    }

    /// An end with no `close_notify` is an error, as anyone on the path could have forged it.
    ///
    /// `rustls::Stream` would not do: it reads nothing while a write is blocked, and a server may
    /// refuse an upload without reading it.
    pub fn read(&mut self, socket: &mut Socket, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.reader().read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return result,
            }
            self.0.read_tls(socket)?;
            self.0.process_new_packets().map_err(io::Error::other)?;
        }
    }

    /// It takes more only once the socket has all that it took before, so it holds little.
    pub fn write(&mut self, socket: &mut Socket, pieces: &[IoSlice]) -> io::Result<usize> {
        self.flush(socket)?;
        self.0.writer().write_vectored(pieces)
    }

    pub fn flush(&mut self, socket: &mut Socket) -> io::Result<()> {
        while self.0.wants_write() {
            self.0.write_tls(socket)?;
        }
        Ok(())
    }
}
