//! How long a closing socket waits for its peer. It does no I/O and reads no clock.

use std::time::Duration;

use crate::util::Moment;

/// The bound on a close whose peer earns more time by sending.
const LONGEST_LINGER: Duration = Duration::from_secs(10);

/// An acknowledgement raises no event, so the kernel is asked again after each linger. That can be
/// zero, and the loop must not spin.
const SHORTEST_RECHECK: Duration = Duration::from_millis(25);

/// How long a closing [`Duplex`](super::Duplex) waits for its peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CloseTimeouts {
    /// For one that takes none of the output that it is owed. 30 s by default.
    pub write: Duration,
    /// For one that has it all, to hang up. 1 s by default. In a shutdown it is at most a third of
    /// the time that is left, so that a mute peer cannot run that into its deadline.
    pub linger: Duration,
}

impl Default for CloseTimeouts {
    fn default() -> CloseTimeouts {
        CloseTimeouts { write: Duration::from_secs(30), linger: Duration::from_secs(1) }
    }
}

/// How much of the output that it is owed a peer has acknowledged, and how much it has not.
#[derive(Clone, Copy)]
pub(super) struct Delivery {
    pub done: u64,
    pub left: u64,
}

pub(super) struct Closing {
    pub next_look: Moment,
    lingers_until: Moment,
    seen: Delivery,
    progressed_at: Moment,
}

impl Closing {
    pub fn new(now: Moment, timeouts: CloseTimeouts, seen: Delivery) -> Closing {
        let lingers_until = now.after(timeouts.linger.max(LONGEST_LINGER));
        Closing { next_look: now.after(timeouts.linger), lingers_until, seen, progressed_at: now }
    }

    pub fn extend(&mut self, now: Moment, timeouts: CloseTimeouts) {
        self.next_look = self.next_look.max(now.after(timeouts.linger).min(self.lingers_until));
    }

    /// For a linger that a shutdown has made shorter.
    pub fn shorten(&mut self, now: Moment, timeouts: CloseTimeouts) {
        self.next_look = self.next_look.min(now.after(timeouts.linger.max(SHORTEST_RECHECK)));
    }

    /// Takes the look that is due, and says whether the peer gets more time.
    pub fn goes_on(&mut self, now: Moment, timeouts: CloseTimeouts, seen: Delivery) -> bool {
        let before = std::mem::replace(&mut self.seen, seen);
        if seen.done > before.done || before.left == 0 {
            self.progressed_at = now;
        }
        self.next_look = now.after(timeouts.linger.max(SHORTEST_RECHECK));
        if seen.left == 0 {
            // Its linger counts from when it has everything.
            return before.left > 0;
        }
        // A slow reader's kernel reopens its window only now and then, so one look proves nothing.
        self.next_look = self.next_look.min(self.progressed_at.after(timeouts.write));
        now < self.next_look
    }
}
