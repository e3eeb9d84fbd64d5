//! When to ping, and what to do when the pong is late. A time of `None` never comes.

use std::time::Instant;

use tungstenite::protocol::frame::coding::{Control, OpCode};

use super::Connection;
use crate::Loop;
use crate::websocket::event::code;

#[derive(Clone, Copy)]
pub(super) struct Ping {
    late_at: Option<Instant>,
    /// Where it begins in the output.
    position: u64,
    /// How much of the output the client had at the last look.
    delivered: u64,
}

impl Connection {
    pub(super) fn check_time(&mut self, lp: &mut Loop) {
        let now = lp.now();
        let is_due = |time: Option<Instant>| time.is_some_and(|time| time <= now);
        match self.unanswered {
            _ if !self.socket.is_open() => return,
            _ if is_due(self.leaves_at) => return self.go_away(),
            Some(ping) if is_due(ping.late_at) => self.pong_is_late(lp, ping),
            None if is_due(self.next_ping) => self.ping(lp),
            _ => {}
        }
        self.set_alarm(lp);
    }

    pub(super) fn set_alarm(&self, lp: &Loop) {
        let for_ping = self.unanswered.map_or(self.next_ping, |ping| ping.late_at);
        self.duplex().set_alarm(lp, for_ping.into_iter().chain(self.leaves_at).min());
    }

    pub(super) fn plan_ping(&mut self, lp: &Loop) {
        let interval = self.group.limits.ping_interval.filter(|interval| !interval.is_zero());
        self.next_ping = interval.and_then(|interval| lp.now().checked_add(interval));
    }

    fn ping(&mut self, lp: &Loop) {
        self.wait_for_pong(lp, self.socket.0.output_end.get());
        self.socket.queue(OpCode::Control(Control::Ping), &[]);
        self.plan_ping(lp);
    }

    fn wait_for_pong(&mut self, lp: &Loop, position: u64) {
        let late_at = lp.now().checked_add(self.group.limits.ping_timeout);
        let delivered = self.duplex().delivered_bytes();
        self.unanswered = Some(Ping { late_at, position, delivered });
    }

    fn pong_is_late(&mut self, lp: &mut Loop, ping: Ping) {
        let delivered = self.duplex().delivered_bytes();
        // A client that is still taking in what lies before the ping is slow, not gone. What lies
        // after it proves little, as the kernel of a hung client takes that too. But while we read
        // nothing, it is the only sign of life to be had.
        let counted = if self.is_held_back() { delivered } else { delivered.min(ping.position) };
        if self.waits_for_resume() && delivered > ping.position {
            // It has the ping, and it is our doing that the pong is unread.
            self.unanswered = None;
        } else if counted > ping.delivered {
            self.wait_for_pong(lp, ping.position);
        } else {
            self.fail(lp, code::INTERNAL_ERROR, "no answer to a ping");
        }
    }
}
