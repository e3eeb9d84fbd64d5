//! Timeouts, intervals and immediates, and the two phases that run them.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use super::handles::{Label, Role, Task, handle_id};
use super::{Callback, Handle, Listener, Loop};
use crate::probe::{Change, Event, Phase};
use crate::util::{Key, Moment};

/// As in Node. A period of zero would never let the loop sleep.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

handle_id! {
    /// The id of a timeout or an interval.
    Timer
}

handle_id! {
    /// The id of a callback given to [`Loop::set_immediate`].
    Immediate
}

/// What is due, in order of time. A number orders those that are due together.
pub(super) type Agenda = BTreeMap<(Moment, u64), Key>;

#[derive(Default)]
pub(super) struct Timers {
    /// The numbers count up, so timers due together run in the order set.
    waiting: Agenda,
    next_number: u64,
    immediates: Vec<Handle>,
}

impl Timers {
    pub fn next_due(&self) -> Moment {
        self.waiting.first_key_value().map_or(Moment::NEVER, |(&(due, _), _)| due)
    }

    pub fn has_immediates(&self) -> bool {
        !self.immediates.is_empty()
    }

    pub fn cancel(&mut self, due: Moment, number: u64) {
        self.waiting.remove(&(due, number));
    }

    fn schedule(&mut self, handle: Handle, due: Moment, task: Task) -> Role {
        let number = self.next_number;
        self.next_number += 1;
        self.waiting.insert((due, number), handle.0);
        Role::Timer { due, number, task: Some(task) }
    }

    fn pop_before(&mut self, end: (Moment, u64)) -> Option<Handle> {
        let first = self.waiting.first_entry()?;
        (*first.key() < end).then(|| Handle(first.remove()))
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
        let callback = Callback { domain: self.domain(), code: Box::new(callback) };
        self.add_timer(Label::here("timeout"), delay, Task::Once(callback))
    }

    /// Calls `callback` every `period` (at least 1 ms), with its own id so that it can clear
    /// itself. Ticks that a busy loop misses are not made up for.
    #[track_caller]
    pub fn set_interval(
        &mut self,
        period: Duration,
        mut callback: impl FnMut(&mut Loop, Timer) + 'static,
    ) -> Timer {
        let period = period.max(SHORTEST_INTERVAL);
        let (timer, domain) = (Timer(self.handles.next()), self.domain());
        let tick = Box::new(move |lp: &mut Loop| {
            domain.enter(lp);
            callback(lp, timer);
        });
        self.add_timer(Label::here("interval"), period, Task::Every(period, tick))
    }

    /// Cancels a timeout and drops its callback. Node's name for [`destroy`](Self::destroy).
    pub fn clear_timeout(&mut self, timer: Timer) {
        self.destroy(timer);
    }

    /// Cancels an interval and drops its callback. Node's name for [`destroy`](Self::destroy).
    pub fn clear_interval(&mut self, timer: Timer) {
        self.destroy(timer);
    }

    /// Calls `callback` after the next poll for I/O, or after this one if called from it, and
    /// before that turn's timers.
    #[track_caller]
    pub fn set_immediate(&mut self, callback: impl FnOnce(&mut Loop) + 'static) -> Immediate {
        let role = Role::Immediate(Callback { domain: self.domain(), code: Box::new(callback) });
        let handle = self.add_handle(Label::here("immediate"), role);
        self.timers.immediates.push(handle);
        Immediate(handle)
    }

    /// Cancels an immediate and drops its callback. Node's name for [`destroy`](Self::destroy).
    pub fn clear_immediate(&mut self, immediate: Immediate) {
        self.destroy(immediate);
    }

    fn add_timer(&mut self, label: Label, delay: Duration, task: Task) -> Timer {
        let due = self.clock.read().after(delay);
        let role = self.timers.schedule(self.handles.next(), due, task);
        Timer(self.add_handle(label, role))
    }

    /// An immediate set by an immediate waits a turn, so a chain of them cannot starve I/O.
    pub(super) fn run_immediates(&mut self) {
        for handle in mem::take(&mut self.timers.immediates) {
            self.emit(Event::Phase(Phase::Immediates));
            if let Some(Role::Immediate(callback)) = self.remove_handle(handle) {
                callback.run(self);
            }
        }
    }

    /// The timers phase: the application's timers, then the deadlines of sockets.
    pub(super) fn run_timers(&mut self) {
        let now = self.clock.read();
        // A timer set by a timer sorts after `end`. It waits a turn, so I/O is never starved.
        let end = (now, self.timers.next_number);
        while let Some(handle) = self.timers.pop_before(end) {
            self.emit(Event::Phase(Phase::Timers));
            self.fire(handle);
        }
        // Bounded, in case a source asks again for a time that has passed.
        for _ in 0..self.poller.count_deadlines() {
            let Some((source, part)) = self.poller.next_due(now) else { break };
            self.emit(Event::Phase(Phase::Timers));
            self.dispatch(Handle(source), |source, lp| source.on_deadline(lp, part));
        }
    }

    fn fire(&mut self, handle: Handle) {
        self.emit_change(handle, Change::Fire);
        let Some(Role::Timer { task, .. }) = self.handles.role_mut(handle) else { return };
        match task.take() {
            Some(Task::Once(callback)) => {
                self.remove_handle(handle);
                callback.run(self);
            }
            Some(Task::Every(period, tick)) => self.tick(handle, period, tick),
            None => {}
        }
    }

    fn tick(&mut self, handle: Handle, period: Duration, mut tick: Listener) {
        let due = self.clock.read().after(period);
        if self.protect(&mut tick).is_none() {
            // It would only panic again, on every tick of the drain.
            return self.destroy(handle);
        }
        // The handle is gone if the callback cleared its own interval.
        if let Some(role) = self.handles.role_mut(handle) {
            *role = self.timers.schedule(handle, due, Task::Every(period, tick));
        }
    }
}
