//! The one deadline that covers a whole shutdown.

use std::time::Duration;

use super::Lifecycle;
use crate::Loop;
use crate::sys::watchdog::Alarm;
use crate::trace::Event;

impl Lifecycle {
    /// The watchdog may have been armed already, by a signal that came while the loop was busy.
    /// The time then counts from that signal, as it does for whoever sent it.
    pub(super) fn set_deadline(&self, lp: &mut Loop, budget: Duration) {
        // Read first, so that our deadline is never after the watchdog's.
        let now = lp.now();
        let alarm = lp.alarm().inspect(|alarm| alarm.arm(budget));
        self.0.deadline.set(now + alarm.and_then(Alarm::time_left).unwrap_or(budget));
        let left = self.time_left(lp);
        lp.record(Event::Deadline(left));
        crate::stderr::limit_flush(left);
    }

    /// Whether something that the loop has yet to act on has brought the watchdog forward.
    pub(super) fn is_watchdog_ahead(&self, lp: &Loop) -> bool {
        lp.alarm().and_then(Alarm::time_left).is_some_and(|left| left < self.time_left(lp))
    }

    pub(super) fn time_left(&self, lp: &Loop) -> Duration {
        self.0.deadline.get().saturating_duration_since(lp.now())
    }
}
