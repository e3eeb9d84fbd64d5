//! The loop's clock: the system's, or one that tests move.

use std::time::{Duration, Instant};

use crate::sys;
use crate::util::Moment;

pub(crate) struct Clock {
    /// When a manual clock was made. `None` for the system's.
    manual_start: Option<Instant>,
    last_read: Moment,
}

impl Clock {
    pub(super) fn system() -> Clock {
        Clock { manual_start: None, last_read: Moment::from_nanos(sys::monotonic_nanos()) }
    }

    pub(super) fn manual() -> Clock {
        Clock { manual_start: Some(Instant::now()), last_read: Moment::default() }
    }

    pub fn is_manual(&self) -> bool {
        self.manual_start.is_some()
    }

    pub fn read(&self) -> Moment {
        if self.is_manual() { self.last_read } else { Moment::from_nanos(sys::monotonic_nanos()) }
    }

    /// The time of the last [`refresh`](Self::refresh). That costs nothing, and is right unless a
    /// callback has run since.
    pub fn cached(&self) -> Moment {
        self.last_read
    }

    pub fn refresh(&mut self) -> Moment {
        self.last_read = self.read();
        self.last_read
    }

    pub(super) fn instant(&self) -> Instant {
        let manual = |start| start + self.last_read.since(Moment::default());
        self.manual_start.map_or_else(Instant::now, manual)
    }

    /// What a manual clock does in place of sleeping.
    pub(super) fn jump(&mut self, time: Duration) {
        self.last_read = self.last_read.after(time);
    }
}
