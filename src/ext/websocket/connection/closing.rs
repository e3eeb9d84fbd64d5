//! How a WebSocket closes: our close frame, the client's reply, and then the socket's own stages.

use std::io;
use std::time::Duration;

use super::Connection;
use crate::websocket::event::code;
use crate::websocket::incoming::Incoming;
use crate::websocket::{Closed, Event};
use crate::{AbortSignal, Loop};

/// Steps of the golden ratio fill a close window evenly, however many there turn out to be.
const PLACES: u32 = 1024;
const GOLDEN_STEP: u32 = 633;

impl Connection {
    pub(super) fn go_away(&self) {
        self.socket.queue_close(code::GOING_AWAY, "the server is shutting down");
    }

    /// Closes without waiting for a reply.
    pub(super) fn fail(&mut self, lp: &mut Loop, code: u16, reason: &str) {
        self.socket.queue_close(code, reason);
        self.finish(lp, false);
    }

    pub(super) fn input_ended(&mut self, lp: &mut Loop, ended: io::Result<()>) {
        if let Err(error) = ended {
            self.socket.queue_close(code::ABNORMAL, &error.to_string());
        }
        self.finish(lp, false);
    }

    /// Gives the application its last event, and leaves the rest to the socket.
    pub(super) fn finish(&mut self, lp: &mut Loop, is_clean: bool) {
        let Some(mut on_event) = self.on_event.take() else { return };
        self.report_dropped(lp);
        self.socket.queue_close(code::ABNORMAL, "the connection ended with no close frame");
        self.duplex().output().end();
        self.duplex().input().destroy();
        self.duplex().set_held_bytes(0);
        self.incoming = Incoming::default();
        self.unparsed = None;
        if let Some(closed) = self.socket.0.closed.get().cloned() {
            log::debug!("a WebSocket closed with {} {:?}", closed.code, closed.reason);
            let closed = Closed { is_clean, ..closed };
            lp.protect(|lp| on_event(lp, &self.socket, Event::Closed(&closed)));
        }
    }

    fn report_dropped(&mut self, lp: &mut Loop) {
        let held = u64::from(self.held_message.take().is_some());
        let count = held + self.dropped_messages.take().unwrap_or(0);
        if count > 0 {
            let what = format!("a WebSocket closed while paused; messages dropped: {count}");
            self.duplex().report_loss(lp, log::Level::Warn, what);
        }
    }

    /// The application may close the socket from anywhere, and this is where that starts the clock.
    pub(super) fn notice_close(&mut self, lp: &Loop) {
        if !self.is_closing && !self.socket.is_open() {
            self.is_closing = true;
            self.duplex().begin_close(lp, self.socket.0.messages_end.get());
        }
    }

    /// Takes the next place in the endpoint's close window.
    pub(super) fn notice_drain(&mut self, lp: &Loop) {
        let is_news = self.leaves_at.is_none() && self.duplex().is_draining();
        if is_news && self.socket.is_open() && !self.is_kept_open() {
            let (limits, places) = (&self.group.limits, &self.group.places_taken);
            let taken = places.replace((places.get() + 1) % PLACES);
            let window = limits.close_window.min(lp.drain_time_left().unwrap_or(Duration::MAX) / 2);
            self.leaves_at = lp.now().checked_add(window / PLACES * (taken * GOLDEN_STEP % PLACES));
            self.set_alarm(lp);
        }
    }

    fn is_kept_open(&mut self) -> bool {
        let Some(signal) = self.socket.0.keep_open.awaited() else { return false };
        if self.kept_open_by.as_ref().is_none_or(AbortSignal::is_aborted) {
            let duplex = self.duplex().clone();
            signal.on_abort(move |_, _| duplex.flush());
            self.kept_open_by = Some(signal);
        }
        true
    }
}
