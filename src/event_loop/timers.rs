//! Timeouts and intervals, and the phase that runs them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::handles::{Label, Role, handle_id};
use super::{Callback, Handle, Loop};
use crate::moment::Moment;
use crate::trace::{Change, Phase};

/// As in Node. A period of zero would never let the loop sleep.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

handle_id! {
    /// The id of a timeout or an interval.
    Timer
}

type Tick = Box<dyn FnMut(&mut Loop, Timer)>;

enum Task {
    Once(Callback),
    Every(Duration, Tick),
}

/// Where a timer stands in the queue. Timers due together run in the order they were set.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    due: Moment,
    number: u64,
}

pub(super) struct TimerState {
    place: Place,
    task: Option<Task>,
}

#[derive(Default)]
pub(super) struct TimerQueue {
    waiting: BTreeMap<Place, Handle>,
    next_number: u64,
}

impl TimerQueue {
    pub fn next_due(&self) -> Moment {
        self.waiting.first_key_value().map_or(Moment::NEVER, |(place, _)| place.due)
    }

    pub fn cancel(&mut self, timer: &TimerState) {
        self.waiting.remove(&timer.place);
    }

    fn schedule(&mut self, handle: Handle, due: Moment, task: Task) -> TimerState {
        let place = Place { due, number: self.next_number };
        self.next_number += 1;
        self.waiting.insert(place, handle);
        TimerState { place, task: Some(task) }
    }

    fn pop_before(&mut self, end: Place) -> Option<Handle> {
        let first = self.waiting.first_entry()?;
        (*first.key() < end).then(|| first.remove())
    }
}

impl Loop {
    /// Calls `callback` once, no sooner than `delay` from now.
    #[track_caller]
    pub fn set_timeout(
        &mut self,
        delay: Duration,
        callback: impl FnOnce(&mut Loop) + 'static,
    ) -> Timer {
        self.add_timer(Label::here("timeout"), delay, Task::Once(Box::new(callback)))
    }

    /// Calls `callback` every `period` (at least 1 ms), with its own id so that it can clear
    /// itself. Ticks that a busy loop misses are not made up for.
    #[track_caller]
    pub fn set_interval(
        &mut self,
        period: Duration,
        callback: impl FnMut(&mut Loop, Timer) + 'static,
    ) -> Timer {
        let period = period.max(SHORTEST_INTERVAL);
        self.add_timer(Label::here("interval"), period, Task::Every(period, Box::new(callback)))
    }

    /// Cancels a timeout and drops its callback. Node's name for [`destroy`](Self::destroy).
    pub fn clear_timeout(&mut self, timer: Timer) {
        self.destroy(timer);
    }

    /// Cancels an interval and drops its callback. Node's name for [`destroy`](Self::destroy).
    pub fn clear_interval(&mut self, timer: Timer) {
        self.destroy(timer);
    }

    fn add_timer(&mut self, label: Label, delay: Duration, task: Task) -> Timer {
        let due = self.refresh_clock().after(delay);
        let state = self.timers.schedule(self.handles.next(), due, task);
        Timer(self.handles.add(label, Role::Timer(state)))
    }

    /// The timers phase: the application's timers, then the deadlines of sockets.
    pub(super) fn run_timers(&mut self) {
        let now = self.refresh_clock();
        // A timer set by a timer sorts after `end`. It waits a turn, so I/O is never starved.
        let end = Place { due: now, number: self.timers.next_number };
        while let Some(handle) = self.timers.pop_before(end) {
            self.record_phase(Phase::Timers);
            self.handles.record(handle, Change::Fire);
            self.fire(handle);
        }
        self.run_deadlines(now);
    }

    fn fire(&mut self, handle: Handle) {
        let Some(Role::Timer(timer)) = self.handles.role_mut(handle) else { return };
        match timer.task.take() {
            Some(Task::Once(callback)) => {
                self.handles.remove(handle);
                self.protect(callback);
            }
            Some(Task::Every(period, tick)) => self.tick(handle, period, tick),
            None => {}
        }
    }

    fn tick(&mut self, handle: Handle, period: Duration, mut tick: Tick) {
        let due = self.refresh_clock().after(period);
        if self.protect(|lp| tick(lp, Timer(handle))).is_none() {
            // It would only panic again, on every tick of the drain.
            return self.destroy(handle);
        }
        // The handle is gone if the callback cleared its own interval.
        if let Some(Role::Timer(timer)) = self.handles.role_mut(handle) {
            *timer = self.timers.schedule(handle, due, Task::Every(period, tick));
        }
    }
}
