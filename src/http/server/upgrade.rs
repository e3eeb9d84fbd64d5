//! Handing a connection over to another protocol.

use std::rc::Rc;

use super::Outbox;
use super::connection::Connection;
use super::visit::Visit;
use crate::Loop;
use crate::http::stream::OnUpgraded;
use crate::http::{Ending, HttpError, Upgraded};
use crate::proto::{CloseReason, Shutdown};

impl Visit<'_> {
    /// Sends the 101. The socket stays ours until the kernel has taken it.
    #[cold]
    pub fn begin_upgrade(&mut self, header_lines: &[u8], on_upgraded: OnUpgraded) {
        if self.service.shutdown >= Shutdown::Draining {
            // It would only be told to leave, so the client is better off elsewhere.
            let error = HttpError::unavailable("the server is shutting down");
            return self.respond_with_error(&error, Ending::Refused);
        }
        if !self.conn.protocol.can_upgrade() {
            let error =
                HttpError::new(400, "an upgrade needs HTTP/1.1 and a connection that stays");
            return self.respond_with_error(&error, Ending::Refused);
        }
        self.conn.protocol.begin_upgrade(header_lines, &mut self.work.output.buffer);
        self.work.exchange.response = Some((101, Ending::Answered));
        self.work.upgrade = Some(on_upgraded);
    }

    /// The connection ends here as far as HTTP goes, and the driver then hands its socket over.
    pub fn finish_upgrade(&mut self) {
        self.complete(None);
        self.conn.protocol.close_now(CloseReason::Upgraded);
    }
}

impl Connection {
    #[cold]
    pub fn hand_over(mut self, lp: &mut Loop, outbox: &Rc<Outbox>) {
        let from = self.peer().map(|peer| format!(" from {peer}")).unwrap_or_default();
        let Some(work) = &mut self.work else { return };
        let Some(on_upgraded) = work.upgrade.take() else { return };
        if let Some(source) = self.socket.as_source() {
            // Should this fail, so will the new owner's registering, which can report it.
            let _ = lp.registry().deregister(source);
        }
        let guard = lp.guard(format!("{}{from} (upgraded)", work.exchange));
        let upgraded = Upgraded::new(self.socket, work.input.unread().to_vec(), outbox, guard);
        lp.inbox().defer(|lp| on_upgraded(lp, upgraded));
    }
}
