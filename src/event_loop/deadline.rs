//! The one deadline of a shutdown. The shutdown sets it, and whatever must end in time asks here.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::Loop;
use crate::probe::Event;
use crate::util::{Key, Slab};

type Listener = Rc<dyn Fn(&mut Loop, Duration)>;

#[derive(Default)]
pub(crate) struct Deadline {
    /// `None` until a shutdown begins.
    usual: Option<Instant>,
    /// Work that must not be cut puts the deadline no sooner than this. The usual one is kept as it
    /// is, so time is given back simply by moving this.
    overtime: Option<Instant>,
    /// The part of the time that belongs to later steps.
    reserve: Duration,
    listeners: Slab<Listener>,
}

impl Deadline {
    pub fn at(&self) -> Option<Instant> {
        self.usual.and(self.usual.max(self.overtime))
    }

    pub fn usual(&self) -> Option<Instant> {
        self.usual
    }
}

/// The id of a listener given to [`Loop::on_deadline_change`].
#[derive(Clone, Copy, Debug)]
pub struct DeadlineListener(Key);

impl Loop {
    /// How long until a [`Lifecycle`](crate::Lifecycle) gives up on requests and guarded work, or
    /// once those have ended, on the work that closes its resources. `None` before its shutdown has
    /// begun.
    pub fn drain_time_left(&self) -> Option<Duration> {
        self.shutdown_time_left().map(|left| left.saturating_sub(self.deadline.reserve))
    }

    /// How long until the whole shutdown must have ended. `None` before it has begun.
    pub fn shutdown_time_left(&self) -> Option<Duration> {
        self.deadline.at().map(|at| at.saturating_duration_since(self.now()))
    }

    /// Calls `listener` with the new [`drain_time_left`](Self::drain_time_left) when a shutdown
    /// begins, takes its next step or has its deadline moved. It does not keep the loop alive.
    pub fn on_deadline_change(
        &mut self,
        listener: impl Fn(&mut Loop, Duration) + 'static,
    ) -> DeadlineListener {
        let domain = self.domain();
        DeadlineListener(self.deadline.listeners.insert(Rc::new(move |lp, left| {
            domain.enter(lp);
            listener(lp, left);
        })))
    }

    /// It is not called again.
    pub fn remove_deadline_listener(&mut self, listener: DeadlineListener) {
        self.deadline.listeners.remove(listener.0);
    }

    pub(crate) fn set_deadline(&mut self, usual: Instant) {
        self.deadline.usual = Some(usual);
        self.set_overtime(self.deadline.overtime);
    }

    pub(crate) fn set_overtime(&mut self, end: Option<Instant>) {
        self.deadline.overtime = end;
        self.shutdown_time_left().inspect(|&left| self.emit(Event::Deadline(left)));
    }

    /// Makes the present deadline the usual one, which can then be brought forward.
    pub(crate) fn end_overtime(&mut self) {
        (self.deadline.usual, self.deadline.overtime) = (self.deadline.at(), None);
    }

    /// Keeps `reserve` for later steps, and tells the listeners what that leaves.
    pub(crate) fn reserve_time(&mut self, reserve: Duration) {
        self.deadline.reserve = reserve;
        let Some(left) = self.drain_time_left() else { return };
        let ends = self.clock.read().after(left);
        for (key, _) in self.deadline.listeners.iter() {
            self.callbacks.defer(move |lp| {
                if let Some(listener) = lp.deadline.listeners.get(key).cloned() {
                    listener(lp, ends.since(lp.clock.read()));
                }
            });
        }
    }
}
