//! What may come before a connection's first request: a proxy's header, and then TLS.
//!
//! The headers timeout bounds both. In `Handshaking` a shutdown waits, as for a request that has begun.

use std::io::{self, ErrorKind};

use super::state::{ActiveConnection, Connection, Shared, Workspace};
use crate::event_loop::Loop;
use crate::proto::{CloseReason, Refusal};
use crate::sockets::handshake::Failure;

/// One read of what comes in the clear. It fits a proxy's header and the usual `ClientHello`.
const CLEAR_READ_BYTES: usize = 4096;

impl ActiveConnection<'_> {
    /// Takes the handshakes as far as they will go, and says whether they are over.
    #[cold]
    pub fn shake_hands(&mut self) -> bool {
        let failure = match self.conn.advance_handshakes(self.lp, self.work, self.shared) {
            Ok(false) => return false,
            Ok(true) => {
                self.conn.handshakes = None;
                return true;
            }
            Err(failure) => failure,
        };
        // It closes in stages like any other, or a reset could destroy the reason.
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
        true
    }
}

impl Connection {
    fn advance_handshakes(
        &mut self,
        lp: &mut Loop,
        work: &mut Workspace,
        shared: &mut Shared,
    ) -> Result<bool, Failure> {
        if self.transport.ready.readable && !self.transport.is_encrypted() {
            match work.input.read(&mut self.transport, &mut shared.read_buffer, CLEAR_READ_BYTES)? {
                Some(0) => return Err(io::Error::from(ErrorKind::UnexpectedEof).into()),
                Some(_) => self.handshake_moved(lp, work),
                None => {}
            }
        }
        Ok(self.take_preamble(lp, work)? && self.secure(lp, work, shared)?)
    }

    fn handshake_moved(&mut self, lp: &Loop, work: &mut Workspace) {
        work.read_at = lp.clock.cached();
        self.protocol.begin_handshake();
    }

    fn take_preamble(&mut self, lp: &Loop, work: &mut Workspace) -> Result<bool, Failure> {
        let Some(pending) = &mut self.handshakes else { return Ok(true) };
        let Some(preamble) = &pending.preamble else { return Ok(true) };
        let parsed = preamble.parse(work.input.unread()).map_err(Failure::LeftOut)?;
        let Some(parsed) = parsed else { return Ok(false) };
        pending.preamble = None;
        work.input.consume(parsed.length);
        self.extensions.push(parsed.value);
        self.protocol.end_handshake(lp.clock.cached());
        Ok(true)
    }

    fn secure(
        &mut self,
        lp: &Loop,
        work: &mut Workspace,
        shared: &Shared,
    ) -> Result<bool, Failure> {
        let Some(pending) = self.handshakes.as_ref().filter(|it| it.has_tls()) else {
            return Ok(true);
        };
        let transport = &mut self.transport;
        let before = transport.encrypted_bytes_received();
        let session = pending.secure(transport, &mut work.input, shared.budget.is_full())?;
        if transport.encrypted_bytes_received() > before {
            self.handshake_moved(lp, work);
        }
        let Some(session) = session else { return Ok(false) };
        self.extensions.push(session);
        // From the clock itself, as a turn with many handshakes can outlast the grace.
        self.protocol.end_handshake(lp.clock.read());
        Ok(true)
    }
}

fn has_hung_up(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe)
}
