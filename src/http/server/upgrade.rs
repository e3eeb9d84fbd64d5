//! Handing a connection over to another protocol.

use std::cell::RefCell;
use std::rc::Rc;

use super::places::NO_PLACE_FOR_STREAM;
use super::state::{ActiveConnection, Connection};
use crate::event_loop::Loop;
use crate::http::outbox::{DetachedWork, Outbox};
use crate::http::response::{Response, Upgrade};
use crate::http::{Ending, HttpError, Upgraded};
use crate::proto::CloseReason;

impl ActiveConnection<'_> {
    /// Sends the 101. The socket stays ours until the kernel has taken it.
    pub fn begin_upgrade(&mut self, response: &RefCell<Response>, upgrade: Upgrade) {
        self.keep_headers_of(response);
        let refusal = if self.shared.is_draining() {
            // It would only be told to leave, so the client is better off elsewhere.
            Some("the server is shutting down")
        } else if self.shared.budget.is_full() {
            Some("the server's buffers are full")
        } else {
            (!self.shared.has_place_for_stream()).then_some(NO_PLACE_FOR_STREAM)
        };
        if let Some(error) = refusal.map(HttpError::unavailable) {
            return self.respond_with_error(&error, Ending::Refused);
        }
        if !self.conn.protocol.can_upgrade() {
            let error =
                HttpError::new(400, "an upgrade needs HTTP/1.1 and a connection that stays");
            return self.respond_with_error(&error, Ending::Refused);
        }
        let mut response = response.borrow_mut();
        response.add_headers(&upgrade.headers);
        self.conn.protocol.begin_upgrade(&response.header_lines, &mut self.work.output.buffer);
        self.work.record.response = Some((101, Ending::Answered));
        self.work.upgrade = Some(upgrade.on_upgraded);
    }

    /// The connection ends here as far as HTTP goes, and the driver then hands its socket over.
    pub fn leave_http(&mut self) {
        self.complete(None);
        self.conn.protocol.close_now(CloseReason::Upgraded);
    }
}

impl Connection {
    pub fn finish_upgrade(mut self, lp: &mut Loop, outbox: &Rc<Outbox>) {
        let from = self.origin();
        let Some(work) = &mut self.work else { return };
        let Some(on_upgraded) = work.upgrade.take() else { return };
        if let Some(source) = self.transport.socket.as_source() {
            // Should this fail, so will the new owner's registering, which can report it.
            let _ = lp.poller.registry().deregister(source);
        }
        let detached = DetachedWork::new(lp, outbox, format!("{}{from} (upgraded)", work.record));
        let upgraded = Upgraded::new(self.transport, work.input.unread(), detached);
        lp.callback_queue().defer(|lp| on_upgraded(lp, upgraded));
    }
}
