//! Handing a connection over to another protocol.

use std::rc::Rc;

use super::places::NO_PLACE_FOR_STREAM;
use super::state::{Connection, Shared, Workspace};
use crate::event_loop::Loop;
use crate::http::outbox::{Command, DetachedWork, Outbox};
use crate::http::response::{Response, Upgrade};
use crate::http::{Ending, HttpError};
use crate::proto;
use crate::sockets::Upgraded;
use crate::stream::Charge;

impl Shared {
    pub fn objection_to_upgrade(&self, protocol: &proto::Connection) -> Option<HttpError> {
        Some(match () {
            // It would only be told to leave, so the client is better off elsewhere.
            _ if self.is_draining() => HttpError::unavailable("the server is shutting down"),
            _ if self.budget.is_full() => HttpError::unavailable("the server's buffers are full"),
            _ if !self.has_place_for_stream() => HttpError::unavailable(NO_PLACE_FOR_STREAM),
            _ if protocol.can_upgrade() => return None,
            _ => HttpError::new(400, "an upgrade needs HTTP/1.1 and a connection that stays"),
        })
    }
}

impl Workspace {
    /// Encodes the 101. The socket stays ours until the kernel has taken it.
    pub fn begin_upgrade(
        &mut self,
        protocol: &mut proto::Connection,
        response: &mut Response,
        upgrade: Upgrade,
    ) {
        response.add_headers(&upgrade.headers);
        protocol.begin_upgrade(&response.header_lines, &mut self.output.buffer);
        self.record.response = Some((101, Ending::Answered));
        self.upgrade = Some(upgrade.on_upgraded);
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
        outbox.upgraded.set(outbox.upgraded.get() + 1);
        let (charge, place) = (Charge::new(&outbox.budget), Box::new(UpgradedPlace(detached)));
        let signals = [outbox.draining.signal(), outbox.forcing.signal()];
        let upgraded = Upgraded::new(self.transport, work.input.unread(), charge, signals, place);
        lp.callback_queue().defer(|lp| on_upgraded(lp, upgraded));
    }
}

struct UpgradedPlace(DetachedWork);

impl Drop for UpgradedPlace {
    fn drop(&mut self) {
        let outbox = &self.0.outbox;
        outbox.upgraded.set(outbox.upgraded.get() - 1);
        outbox.command(Command::RoomWasMade);
    }
}
