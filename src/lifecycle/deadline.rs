//! The one deadline that covers a whole shutdown.

use std::time::Duration;

use super::Lifecycle;
use crate::Loop;

impl Lifecycle {
    pub(super) fn set_deadline(&self, lp: &mut Loop, budget: Duration) {
        self.0.deadline.set(lp.now() + budget);
    }

    pub(super) fn time_left(&self, lp: &Loop) -> Duration {
        self.0.deadline.get().saturating_duration_since(lp.now())
    }
}
