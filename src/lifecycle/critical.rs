//! Critical sections, and telling all who keep time of them: the shutdown, the watchdog and systemd.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::config::LONGEST_WAIT;
use super::{Callback, Lifecycle};
use crate::shutdown::TooLate;
use crate::sys::watchdog::Alarm;
use crate::util::{Key, Slab};
use crate::{
    AbortController, AbortReason, AbortSignal, CallbackQueue, Guard, HttpError, Loop, Timer,
};

#[derive(Default)]
pub(super) struct Sections {
    /// When each that is open reaches its maximum.
    open: RefCell<Slab<Instant>>,
    /// When the last one ended, of those that a shutdown had to wait for.
    last_ended: Cell<Option<Instant>>,
    /// Is called when the last that is open ends.
    pub on_none_open: Cell<Option<Callback>>,
}

impl Sections {
    pub fn any_open(&self) -> bool {
        !self.open.borrow().is_empty()
    }

    fn latest_end(&self) -> Option<Instant> {
        self.open.borrow().iter().map(|(_, &end)| end).max().max(self.last_ended.get())
    }
}

/// Work that a shutdown must not cut, until this is dropped. See [`Lifecycle::critical_section`].
#[derive(Debug)]
#[must_use = "the section ends when it is dropped"]
pub struct CriticalSection {
    lifecycle: Lifecycle,
    key: Key,
    /// Fires at the maximum.
    timer: Timer,
    ended: AbortController,
    callbacks: CallbackQueue,
    _work: Guard,
}

impl CriticalSection {
    /// Fires when the section is dropped. Give it to a progress stream's `keep_open_until`, such as
    /// [`Broadcast`'s](crate::sse::Broadcast::keep_open_until).
    pub fn signal(&self) -> AbortSignal {
        self.ended.signal()
    }
}

impl Drop for CriticalSection {
    fn drop(&mut self) {
        self.ended.abort(AbortReason::Cancelled);
        let (lifecycle, timer) = (self.lifecycle.clone(), self.timer);
        let limit = lifecycle.0.sections.open.borrow_mut().remove(self.key);
        let Some(limit) = limit else { return };
        // Now, as the callback that drops it may go on to block the loop.
        let ended = Instant::now().min(limit);
        lifecycle.hold_watchdog(lifecycle.0.sections.latest_end().max(Some(ended)));
        self.callbacks.defer(move |lp| {
            lp.clear_timeout(timer);
            lifecycle.section_ended(lp, limit);
        });
    }
}

impl Lifecycle {
    /// Begins work that must not be cut, such as writing firmware, and that takes at most `max`.
    ///
    /// Until the section is dropped or `max` has passed, a shutdown waits for it past
    /// [`Config::shutdown_timeout`](crate::Config::shutdown_timeout), and so do the watchdog and
    /// systemd. That holds after a fatal error too, and even if the work blocks the loop. A hot
    /// restart is put off. Only a second Ctrl-C overrules it. `label` names it in the log.
    ///
    /// # Errors
    /// If a shutdown's drain is over, or has used up its usual time. Do not begin the work then.
    pub fn critical_section(
        &self,
        lp: &mut Loop,
        label: impl Into<Cow<'static, str>>,
        max: Duration,
    ) -> Result<CriticalSection, TooLate> {
        HttpError::register(|late: &TooLate| HttpError::unavailable(late.to_string()));
        self.shutdown().check_overtime_allowed(lp)?;
        let max = max.min(LONGEST_WAIT);
        let label = format!("critical section {} (at most {} ms)", label.into(), max.as_millis());
        let key = self.0.sections.open.borrow_mut().insert(lp.now() + max);
        let (lifecycle, name) = (self.clone(), label.clone());
        let timer = lp.set_timeout(max, move |lp| lifecycle.section_overran(lp, key, &name));
        lp.unref(timer);
        self.sections_changed(lp);
        Ok(CriticalSection {
            lifecycle: self.clone(),
            key,
            timer,
            ended: AbortController::new(lp),
            callbacks: lp.callback_queue().clone(),
            _work: lp.guard(label),
        })
    }

    /// From now on it is an ordinary guard.
    fn section_overran(&self, lp: &mut Loop, key: Key, label: &str) {
        let Some(limit) = self.0.sections.open.borrow_mut().remove(key) else { return };
        log::warn!("{label} has passed its maximum, and is no longer protected");
        self.section_ended(lp, limit);
    }

    fn section_ended(&self, lp: &mut Loop, limit: Instant) {
        let sections = &self.0.sections;
        // If the section blocked the loop, only the watchdog knows of the signal so far.
        let is_signalled = self.0.alarm.get().and_then(Alarm::time_left).is_some();
        if is_signalled || self.shutdown_reason().is_some() {
            sections.last_ended.set(sections.last_ended.get().max(Some(lp.now().min(limit))));
        }
        self.sections_changed(lp);
        if !sections.any_open() {
            sections.on_none_open.take().into_iter().for_each(|callback| _ = lp.protect(callback));
        }
    }

    fn sections_changed(&self, lp: &mut Loop) {
        let work_ends = self.0.sections.latest_end();
        let deadline = work_ends.map(|end| self.shutdown().deadline_after(end));
        self.hold_watchdog(work_ends);
        let left = deadline.map(|deadline| deadline.saturating_duration_since(lp.now()));
        self.0.supervision.ask_for_time(left);
        // Outside the caller's domain: the shutdown is not the work of a request.
        lp.protect(|lp| self.shutdown().set_overtime(lp, deadline));
    }

    /// There is a watchdog only on the system's clock.
    fn hold_watchdog(&self, work_ends: Option<Instant>) {
        let Some(alarm) = self.0.alarm.get() else { return };
        let deadline = work_ends.map(|end| self.shutdown().deadline_after(end));
        alarm.hold_for(deadline.map(|it| it.saturating_duration_since(Instant::now())));
    }
}
