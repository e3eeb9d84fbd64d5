//! Overtime: how work that must not be cut moves the deadline.

use std::fmt;
use std::time::{Duration, Instant};

use super::{Shutdown, Stage};
use crate::event_loop::Loop;

/// The drain goes on for this long after such work, to deliver its result and end its streams.
const TIME_TO_WIND_UP: Duration = Duration::from_secs(2);

/// The shutdown is too far along for a [critical section](crate::Lifecycle::critical_section) to
/// begin. In a handler, `?` makes it a 503.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TooLate;

impl fmt::Display for TooLate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the server is shutting down")
    }
}

impl std::error::Error for TooLate {}

impl Shutdown {
    /// New work gets no overtime during overtime, or one piece after another could go on for ever.
    pub fn check_overtime_allowed(&self, lp: &Loop) -> Result<(), TooLate> {
        match self.stage() {
            Stage::Starting | Stage::Serving => Ok(()),
            Stage::NotReady | Stage::Draining
                if self.usual_time_left(lp) > self.time_kept_for_resources() =>
            {
                Ok(())
            }
            _ => Err(TooLate),
        }
    }

    /// The deadline for work that ends at `work_ends`.
    pub fn deadline_after(&self, work_ends: Instant) -> Instant {
        work_ends + TIME_TO_WIND_UP + self.0.usual_share_of_resources
    }

    /// Puts the deadline no sooner than `end`. Once the drain is over it changes nothing.
    pub fn set_overtime(&self, lp: &mut Loop, end: Option<Instant>) {
        if self.stage() > Stage::Draining {
            return;
        }
        lp.set_overtime(end);
        self.arm_bound(lp);
    }

    pub(super) fn usual_time_left(&self, lp: &Loop) -> Duration {
        lp.deadline.usual().map_or(Duration::ZERO, |at| at.saturating_duration_since(lp.now()))
    }
}
