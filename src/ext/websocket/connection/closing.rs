//! How a WebSocket closes, and what it reports as lost.
//!
//! Closing a socket with unread input sends a reset, which can destroy our close frame. So it
//! goes in stages: the frame, the client's reply, FIN, and then reading until the client hangs up.
//! A client that has yet to receive every message is waited for as a slow reader of a response is.

use std::time::Duration;

use super::{Connection, Stage};
use crate::websocket::event::code;
use crate::websocket::{Closed, Event};
use crate::{AbortSignal, Loop};

/// The bound on a close whose client earns more time by sending.
const LONGEST_CLOSE: Duration = Duration::from_secs(10);

impl Connection {
    pub(super) fn go_away(&self) {
        self.socket.queue_close(code::GOING_AWAY, "the server is shutting down");
    }

    /// Closes without waiting for a reply.
    pub(super) fn fail(&mut self, lp: &mut Loop, code: u16, reason: &str) {
        self.socket.queue_close(code, reason);
        self.finish(lp, false);
    }

    /// Gives the application its last event.
    pub(super) fn finish(&mut self, lp: &mut Loop, is_clean: bool) {
        if self.stage > Stage::Talking {
            return;
        }
        self.stage = Stage::Finishing;
        self.report_dropped(lp);
        self.socket.queue_close(code::ABNORMAL, "the connection ended with no close frame");
        let closed = self.socket.0.outgoing.borrow().closed().cloned();
        if let Some(closed) = closed {
            log::debug!("a WebSocket closed with {} {:?}", closed.code, closed.reason);
            self.tell(lp, Event::Closed(&Closed { is_clean, ..closed }));
        }
        self.on_event = None;
    }

    pub(super) fn end(&mut self, lp: &mut Loop) {
        self.report_undelivered(lp);
        self.finish(lp, false);
        lp.destroy(self.socket.0.source);
    }

    fn report_undelivered(&self, lp: &mut Loop) {
        let bytes = self.undelivered();
        if bytes == 0 {
            return;
        }
        let what = format!("gave up on a WebSocket with {bytes} bytes of messages undelivered");
        self.report_loss(lp, log::Level::Debug, &what);
    }

    pub(super) fn report_loss(&self, lp: &mut Loop, usual_level: log::Level, what: &str) {
        if self.stream.drain_signal().is_aborted() || self.stream.force_signal().is_aborted() {
            self.stream.report_cut(lp, what);
        } else {
            log::log!(usual_level, "{what}");
        }
    }

    pub(super) fn notice_drain(&mut self, lp: &mut Loop) {
        let is_news = self.leaves_at.is_none() && self.stream.drain_signal().is_aborted();
        if is_news && !self.is_kept_open() {
            self.leaves_at = Some(self.group.take_place_in_window(lp));
            if let Some(wait) = self.wait.as_mut().filter(|_| self.closed_by.is_some()) {
                wait.until = wait.until.min(lp.clock.read().after(self.group.close_timeout(lp)));
            }
        }
    }

    fn is_kept_open(&mut self) -> bool {
        let awaited = self.socket.0.keep_open.awaited().filter(|_| self.socket.is_open());
        let Some(signal) = awaited else { return false };
        if self.kept_open_by.as_ref().is_none_or(AbortSignal::is_aborted) {
            let socket = self.socket.clone();
            signal.on_abort(move |_, _| socket.request_flush());
            self.kept_open_by = Some(signal);
        }
        true
    }

    /// The application may close the socket from anywhere, and this is where that starts the clock.
    pub(super) fn notice_close(&mut self, lp: &mut Loop) {
        if self.closed_by.is_none() && !self.socket.is_open() {
            let timeout = self.group.close_timeout(lp);
            self.closed_by = Some(lp.clock.read().after(timeout.max(LONGEST_CLOSE)));
            self.wait_for_reply(lp, timeout);
        }
    }
}
