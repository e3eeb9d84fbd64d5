//! The loop's clock: the system's, or one that tests move.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::sys;
use crate::util::Moment;

pub(crate) struct Clock {
    /// When a manual clock was made. `None` for the system's.
    manual_start: Option<Instant>,
    last_read: Cell<Moment>,
    /// Application code has run since then, for all we know for a long time.
    is_stale: Cell<bool>,
}

impl Clock {
    pub(super) fn system() -> Clock {
        Clock { manual_start: None, last_read: Cell::default(), is_stale: Cell::new(true) }
    }

    pub(super) fn manual() -> Clock {
        Clock { manual_start: Some(Instant::now()), ..Clock::system() }
    }

    pub fn is_manual(&self) -> bool {
        self.manual_start.is_some()
    }

    pub fn read(&self) -> Moment {
        if !self.is_manual() {
            self.last_read.set(Moment::from_nanos(sys::monotonic_nanos()));
        }
        self.is_stale.set(false);
        self.last_read.get()
    }

    /// The time, without asking the system again unless application code has run. So a deadline
    /// counted from it is never early by the length of somebody's callback.
    pub fn cached(&self) -> Moment {
        if self.is_stale.get() { self.read() } else { self.last_read.get() }
    }

    pub(super) fn set_stale(&self) {
        self.is_stale.set(true);
    }

    pub(super) fn instant(&self) -> Instant {
        let manual = |start| start + self.last_read.get().since(Moment::default());
        self.manual_start.map_or_else(Instant::now, manual)
    }

    /// `None` if it is too far off for an `Instant`.
    pub(super) fn instant_at(&self, moment: Moment) -> Option<Instant> {
        let (now, instant) = (self.read(), self.instant());
        instant.checked_add(moment.since(now))?.checked_sub(now.since(moment))
    }

    /// What a manual clock does in place of sleeping.
    pub(super) fn jump(&mut self, time: Duration) {
        self.last_read.set(self.last_read.get().after(time));
    }
}
