//! The loop's side of the watchdog, which is on duty during start-up and while the loop runs.

use std::io;
use std::time::Duration;

use super::Loop;
use crate::sys::watchdog::{Alarm, Watchdog, Wording};

pub(super) struct Watched {
    watchdog: Watchdog,
    time_after_fatal: Duration,
}

impl Loop {
    /// `None` on a manual clock, whose deadlines mean nothing to the system's timer, and if another
    /// loop has the process's one watchdog.
    pub(crate) fn start_watchdog(
        &mut self,
        wording: Wording,
        time_after_fatal: Duration,
    ) -> io::Result<Option<&mut Watchdog>> {
        if self.clock.is_manual() {
            return Ok(None);
        }
        let watched =
            Watchdog::start(wording)?.map(|it| Watched { watchdog: it, time_after_fatal });
        Ok(watched.map(|watched| &mut self.watched.insert(watched).watchdog))
    }

    pub(crate) fn alarm(&self) -> Option<&Alarm> {
        self.watchdog().map(Watchdog::alarm)
    }

    /// What the application does after the loop has returned is not ours to cut short.
    pub(super) fn under_watchdog<T>(&mut self, turns: impl FnOnce(&mut Loop) -> T) -> T {
        self.watchdog().inspect(|watchdog| watchdog.resume());
        let result = turns(self);
        self.watchdog().inspect(|watchdog| watchdog.stand_down());
        result
    }

    fn watchdog(&self) -> Option<&Watchdog> {
        self.watched.as_ref().map(|watched| &watched.watchdog)
    }

    /// The listeners hear of a fatal error only later in the turn, which may never come.
    pub(super) fn arm_watchdog_for_fatal_error(&self) {
        if let Some(Watched { watchdog, time_after_fatal }) = &self.watched {
            watchdog.alarm().arm(*time_after_fatal);
        }
    }
}
