//! A point in time that is cheap to copy, compare and add to.

use std::time::Duration;

/// Nanoseconds on a monotonic clock.
///
/// `Instant` would do, but it is twice the size, its sums cost several times the instructions, and
/// a test cannot make one up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(u64);

impl Moment {
    /// Later than every real moment: the deadline of something that has none.
    pub const NEVER: Moment = Moment(u64::MAX);

    pub const fn from_nanos(nanos: u64) -> Moment {
        Moment(nanos)
    }

    /// A wait too long to represent never ends.
    pub fn after(self, wait: Duration) -> Moment {
        let seconds = wait.as_secs().saturating_mul(1_000_000_000);
        Moment(self.0.saturating_add(seconds).saturating_add(wait.subsec_nanos().into()))
    }

    /// When a timeout that starts now ends; never, if it is off.
    pub fn after_timeout(self, timeout: Option<Duration>) -> Moment {
        timeout.map_or(Moment::NEVER, |wait| self.after(wait))
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Moment) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier))
    }

    /// The same, without the division that a `Duration` costs.
    pub fn nanos_since(self, earlier: Moment) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}
