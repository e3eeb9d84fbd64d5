//! A connection's bytes, plain or through TLS. Nothing here blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;

use mio::Interest;
use mio::net::TcpStream;

use crate::Loop;
use crate::event_loop::Watch;

const BOTH_WAYS: Interest = Interest::READABLE.add(Interest::WRITABLE);

pub(super) struct Transport {
    socket: TcpStream,
    #[cfg(feature = "tls")]
    tls: Option<Box<super::tls::Session>>,
}

impl Transport {
    /// Begins to connect. `watch` hears of its progress.
    pub fn open(lp: &Loop, address: SocketAddr, watch: Watch) -> io::Result<Transport> {
        let mut socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        lp.registry().register(&mut socket, watch.token(), BOTH_WAYS)?;
        Ok(Transport {
            socket,
            #[cfg(feature = "tls")]
            tls: None,
        })
    }

    /// Sends its events to `watch` from now on, starting with what it is ready for already.
    pub fn move_to(&mut self, lp: &Loop, watch: Watch) -> io::Result<()> {
        lp.registry().reregister(&mut self.socket, watch.token(), BOTH_WAYS)
    }

    /// Whether TCP's handshake is over. An event alone does not say so.
    pub fn is_connected(&self) -> io::Result<bool> {
        // In this order, or a refusal that came between the two would pass for a wait.
        let is_connected = self.socket.peer_addr().is_ok();
        self.socket.take_error()?.map_or(Ok(is_connected), Err)
    }

    /// Takes the TLS handshake as far as it will go, and says whether it is over.
    #[cfg(feature = "tls")]
    pub fn secure(&mut self, trust: &super::tls::Trust, name: &str) -> io::Result<bool> {
        let session = match &mut self.tls {
            Some(session) => session,
            none => none.insert(Box::new(trust.session(name)?)),
        };
        Ok(unless_blocked(session.shake_hands(&mut self.socket))?.is_some())
    }

    /// Whether an idle connection is still open, with nothing to read.
    pub fn is_quiet(&mut self) -> bool {
        matches!(unless_blocked(self.read(&mut [0])), Ok(None))
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.tls {
            return session.read(&mut self.socket, buffer);
        }
        self.socket.read(buffer)
    }

    /// Writes `bytes` from `sent` on, and counts them there, until all have left or it fails.
    pub fn send(&mut self, bytes: &[u8], sent: &mut usize) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.tls {
            return session.send(&mut self.socket, bytes, sent);
        }
        while *sent < bytes.len() {
            *sent += self.socket.write(&bytes[*sent..])?;
        }
        Ok(())
    }
}

/// `None` in place of the error that only means "later".
pub(super) fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
