//! The loop's clock: the system's, or one that tests move.

use std::time::{Duration, Instant};

use super::Loop;
use crate::moment::Moment;
use crate::sys;

#[derive(PartialEq)]
enum Kind {
    System,
    Manual { started: Instant },
}

pub(super) struct Clock {
    kind: Kind,
    last_read: Moment,
}

impl Clock {
    pub fn system() -> Clock {
        Clock { kind: Kind::System, last_read: Moment::from_nanos(sys::monotonic_nanos()) }
    }

    pub fn manual() -> Clock {
        Clock { kind: Kind::Manual { started: Instant::now() }, last_read: Moment::default() }
    }

    pub fn is_manual(&self) -> bool {
        self.kind != Kind::System
    }

    pub fn read(&self) -> Moment {
        match self.kind {
            Kind::System => Moment::from_nanos(sys::monotonic_nanos()),
            Kind::Manual { .. } => self.last_read,
        }
    }

    pub fn instant(&self) -> Instant {
        match self.kind {
            Kind::System => Instant::now(),
            Kind::Manual { started } => started + self.last_read.since(Moment::default()),
        }
    }

    /// What a manual clock does in place of sleeping.
    pub fn jump(&mut self, time: Duration) {
        self.last_read = self.last_read.after(time);
    }
}

impl Loop {
    /// The time when the clock was last read. That costs nothing, and is right unless a callback
    /// has run since.
    pub(crate) fn moment(&self) -> Moment {
        self.clock.last_read
    }

    pub(crate) fn refresh_clock(&mut self) -> Moment {
        self.clock.last_read = self.clock.read();
        self.clock.last_read
    }
}
