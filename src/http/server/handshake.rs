//! What may come before a connection's first request: a proxy's header, and then TLS.
//!
//! The connection stays `New` throughout, so the headers timeout bounds both. But from its first
//! byte to its last, a handshake counts as a request that has begun.

use std::io::{self, ErrorKind};

use super::state::ActiveConnection;
use crate::proto::{CloseReason, Refusal};

/// One read of what comes in the clear. It fits a proxy's header and the usual `ClientHello`.
const CLEAR_READ_BYTES: usize = 4096;

/// The most that a client may send in a TLS handshake, and the same while the budget is full.
#[cfg(feature = "tls")]
const MAX_HANDSHAKE_BYTES: u64 = 64 * 1024;
#[cfg(feature = "tls")]
const SMALL_HANDSHAKE_BYTES: u64 = 8 * 1024;

/// The type of the record that begins TLS. No request begins with this byte.
#[cfg(feature = "tls")]
const HANDSHAKE_RECORD: u8 = 22;

enum Failure {
    /// The client has left a handshake out, and can be told so in plain HTTP.
    LeftOut(&'static str),
    Broken(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Broken(error)
    }
}

impl ActiveConnection<'_> {
    /// Takes the handshakes as far as they will go, and says whether they are over.
    #[cold]
    pub fn shake_hands(&mut self) -> bool {
        match self.advance_handshakes() {
            Ok(false) => return false,
            Ok(true) => self.conn.handshakes = None,
            Err(failure) => self.handshake_failed(failure),
        }
        true
    }

    fn advance_handshakes(&mut self) -> Result<bool, Failure> {
        let (transport, buffer) = (&mut self.conn.transport, &mut self.shared.read_buffer);
        if transport.ready.readable && !transport.is_encrypted() {
            match self.work.input.read(transport, buffer, CLEAR_READ_BYTES)? {
                Some(0) => return Err(io::Error::from(ErrorKind::UnexpectedEof).into()),
                Some(_) => self.handshake_moved(),
                None => {}
            }
        }
        Ok(self.take_preamble()? && self.secure()?)
    }

    fn handshake_moved(&mut self) {
        self.work.read_at = self.now();
        self.conn.protocol.begin_handshake();
    }

    fn take_preamble(&mut self) -> Result<bool, Failure> {
        let Some(pending) = &mut self.conn.handshakes else { return Ok(true) };
        let Some(preamble) = &pending.preamble else { return Ok(true) };
        let parsed = preamble.parse(self.work.input.unread()).map_err(Failure::LeftOut)?;
        let Some(parsed) = parsed else { return Ok(false) };
        pending.preamble = None;
        self.work.input.consume(parsed.length);
        self.conn.extensions.push(parsed.value);
        self.conn.protocol.end_handshake(self.now());
        Ok(true)
    }

    #[cfg(not(feature = "tls"))]
    fn secure(&mut self) -> Result<bool, Failure> {
        Ok(true)
    }

    #[cfg(feature = "tls")]
    fn secure(&mut self) -> Result<bool, Failure> {
        let Some(config) = self.conn.handshakes.as_ref().and_then(|it| it.tls.as_ref()) else {
            return Ok(true);
        };
        let (transport, input) = (&mut self.conn.transport, &mut self.work.input);
        let before = transport.encrypted_bytes_received();
        // A client that has yet to send anything costs no session.
        match input.unread() {
            _ if transport.is_encrypted() => {}
            [] => return Ok(false),
            hello @ [HANDSHAKE_RECORD, ..] => transport.start_tls(config.new_session()?, hello)?,
            _ => return Err(Failure::LeftOut("this port speaks HTTPS: use https://, not http://")),
        }
        input.discard();
        let is_full = self.shared.budget.is_full();
        let most = if is_full { SMALL_HANDSHAKE_BYTES } else { MAX_HANDSHAKE_BYTES };
        let session = transport.shake_hands(most)?;
        if transport.encrypted_bytes_received() > before {
            self.handshake_moved();
        }
        let Some(session) = session else { return Ok(false) };
        self.conn.extensions.insert(session);
        // From the clock itself, as a turn with many handshakes can outlast the grace.
        self.conn.protocol.end_handshake(self.lp.clock.read());
        Ok(true)
    }

    /// The connection closes in stages like any other, or a reset could destroy the reason.
    fn handshake_failed(&mut self, failure: Failure) {
        self.conn.handshakes = None;
        self.conn.protocol.end_handshake(self.now());
        self.conn.transport.abandon_tls();
        match failure {
            Failure::LeftOut(cause) => self.refuse(Refusal::Malformed(cause)),
            // Such as a balancer that checks whether the port is open.
            Failure::Broken(error) if has_hung_up(&error) => {
                self.close_now(CloseReason::ClientLeft);
            }
            Failure::Broken(error) => {
                log::debug!("a handshake{} failed: {error}", self.conn.origin());
                self.conn.protocol.close_after(CloseReason::HandshakeFailed);
                self.close_if_done();
            }
        }
    }
}

fn has_hung_up(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe)
}
