//! When to ping, and what to do when the reply to a ping or a close is late.
//!
//! A deadline is set from the clock itself, as the application's callbacks may have taken long since
//! the loop last looked at it.

use std::time::Duration;

use tungstenite::protocol::frame::coding::{Control, OpCode};

use super::{Connection, Stage};
use crate::Loop;
use crate::util::Moment;
use crate::websocket::event::code;
use crate::websocket::patience::{SHORTEST_RECHECK, Wait};

impl Connection {
    pub(super) fn check_time(&mut self, lp: &mut Loop) {
        let now = lp.clock.cached();
        if self.closed_by.is_none() && !self.socket.is_open() {
            return;
        }
        match self.wait {
            Some(wait) if now < wait.until => {}
            Some(wait) if self.closed_by.is_some() => self.close_is_late(lp, wait),
            Some(wait) => self.pong_is_late(lp, wait),
            None if self.next_ping <= now => self.ping(lp),
            None => {}
        }
        if self.leaves_at.is_some_and(|at| at <= now) {
            self.go_away();
        }
    }

    pub(super) fn plan_ping(&mut self, lp: &Loop) {
        let interval = self.group.limits.ping_interval.filter(|interval| !interval.is_zero());
        self.next_ping = lp.clock.read().after_timeout(interval);
    }

    fn ping(&mut self, lp: &Loop) {
        self.socket.queue(OpCode::Control(Control::Ping), &[]);
        self.plan_ping(lp);
        self.wait_for_reply(lp, self.group.limits.ping_timeout);
    }

    /// To the frame that was queued last.
    pub(super) fn wait_for_reply(&mut self, lp: &Loop, timeout: Duration) {
        let asked_at = self.socket.0.outgoing.borrow().last_frame_at();
        let (now, delivered) = (lp.clock.read(), self.delivered());
        self.wait =
            Some(Wait { until: now.after(timeout), asked_at, delivered, progressed_at: now });
    }

    /// Any byte does for a pong, which may be stuck behind a long message.
    pub(super) fn heard_from_client(&mut self, lp: &Loop) {
        if self.closed_by.is_none() {
            self.wait = None;
        } else if self.stage > Stage::Talking && self.leaves_at.is_none() {
            // It may look for our close frame only once it has sent all of its message.
            self.extend_close(lp);
        }
    }

    pub(super) fn extend_close(&mut self, lp: &Loop) {
        if let (Some(wait), Some(closed_by)) = (&mut self.wait, self.closed_by) {
            let until = lp.clock.read().after(self.group.close_timeout(lp)).min(closed_by);
            wait.until = wait.until.max(until);
        }
    }

    fn pong_is_late(&mut self, lp: &mut Loop, wait: Wait) {
        let (now, delivered) = (lp.clock.read(), self.delivered());
        // While we read nothing, its taking our output is the only sign of life to be had.
        let shows_life = self.has_stopped_reading && delivered > wait.delivered;
        if self.waits_for_resume() && delivered > wait.asked_at {
            // It has the ping, and it is our doing that the pong is unread.
            self.wait = None;
        } else if wait.is_catching_up(delivered) || shows_life {
            let until = now.after(self.group.limits.ping_timeout);
            self.wait = Some(Wait { until, delivered, progressed_at: now, ..wait });
        } else {
            self.fail(lp, code::INTERNAL_ERROR, "no answer to a ping");
        }
    }

    fn close_is_late(&mut self, lp: &mut Loop, wait: Wait) {
        let (now, delivered) = (lp.clock.read(), self.delivered());
        let until = now.after(self.group.close_timeout(lp).max(SHORTEST_RECHECK));
        // A slow reader's kernel reopens its window only now and then, so one look proves nothing.
        let stalled_at = wait.progressed_at.after(self.group.limits.write_timeout);
        if wait.is_catching_up(delivered) {
            self.wait = Some(Wait { until, delivered, progressed_at: now, ..wait });
        } else if self.undelivered() > 0 && now < stalled_at {
            self.wait = Some(Wait { until: until.min(stalled_at), ..wait });
        } else if self.waits_for_resume() {
            self.stop_waiting_for_resume(lp);
        } else {
            self.end(lp);
        }
    }

    /// How much of the stream the client has acknowledged.
    pub(super) fn delivered(&self) -> u64 {
        // The FIN counts as a byte.
        let fin = u64::from(self.stage == Stage::Lingering);
        let unacknowledged = self.stream.unacknowledged_bytes().saturating_sub(fin);
        self.socket.0.outgoing.borrow().written().saturating_sub(unacknowledged)
    }

    /// The bytes of messages that are still in our queue or the kernel's.
    pub(super) fn undelivered(&self) -> u64 {
        self.socket.0.outgoing.borrow().messages_end().saturating_sub(self.delivered())
    }

    pub(super) fn set_deadline(&mut self, lp: &mut Loop) {
        let leaves_at = self.leaves_at.filter(|_| self.socket.is_open()).unwrap_or(Moment::NEVER);
        let due = self.wait.map_or(self.next_ping, |wait| wait.until).min(leaves_at);
        lp.poller.wake_by(self.watch, due);
    }
}
