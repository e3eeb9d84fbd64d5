//! How long a client is waited for, and when its turn comes in a shutdown.

use std::time::Duration;

use super::Group;
use crate::Loop;
use crate::util::Moment;

/// Steps of the golden ratio fill a window evenly, however many there turn out to be.
const PLACES: u32 = 1024;
const GOLDEN_STEP: u32 = 633;

/// An acknowledgement raises no event, so a close that waits for one asks the kernel again after
/// each close timeout. That can be zero, and the loop must not spin.
pub(super) const SHORTEST_RECHECK: Duration = Duration::from_millis(25);

/// A wait for the reply to a ping or a close.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub until: Moment,
    /// Where the frame that asks for the reply begins in the stream.
    pub asked_at: u64,
    /// How much of the stream the client had when it was last seen to take any, and when that was.
    pub delivered: u64,
    pub progressed_at: Moment,
}

impl Wait {
    /// A client that is still taking in what lies before the question is slow, not gone. What
    /// lies after it proves nothing: the kernel of a hung client takes that too.
    pub fn is_catching_up(&self, delivered: u64) -> bool {
        delivered.min(self.asked_at) > self.delivered
    }
}

impl Group {
    /// When the next socket to hear of the drain should close.
    pub fn take_place_in_window(&self, lp: &Loop) -> Moment {
        let taken = self.places_taken.replace((self.places_taken.get() + 1) % PLACES);
        let window = self.limits.close_window.min(time_to_spare(lp) / 2);
        lp.clock.read().after(window / PLACES * (taken * GOLDEN_STEP % PLACES))
    }

    /// Short enough that a mute client cannot run a shutdown into its deadline.
    pub fn close_timeout(&self, lp: &Loop) -> Duration {
        self.limits.close_timeout.min(time_to_spare(lp) / 3)
    }
}

fn time_to_spare(lp: &Loop) -> Duration {
    lp.drain_time_left().unwrap_or(Duration::MAX)
}
