//! Closing resources, one at a time and last registered first.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::{self, Display};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Shutdown, Stage};
use crate::event_loop::Loop;
use crate::event_loop::wait::OneShot;
use crate::probe::Event;

type Close = Box<dyn FnOnce(&mut Loop, Closing)>;
type CloseAgain = Rc<dyn Fn(&mut Loop, Closing)>;

pub(crate) struct Resource {
    pub label: Cow<'static, str>,
    pub close: Close,
}

/// Sends what the shutdown itself may add to. See [`Lifecycle::on_last_flush`](crate::Lifecycle::on_last_flush).
#[derive(Clone)]
pub(crate) struct Flush {
    pub label: Cow<'static, str>,
    pub is_needed: Rc<dyn Fn() -> bool>,
    pub run: CloseAgain,
}

#[derive(Default)]
pub(super) struct Resources {
    open: RefCell<Vec<Resource>>,
    flushes: RefCell<Vec<Flush>>,
    closing: RefCell<Option<Rc<Attempt>>>,
}

/// A resource that has been asked to close.
struct Attempt {
    label: Cow<'static, str>,
    began: Instant,
    bound: Duration,
}

type Outcome = Result<(), String>;

/// How a resource says that it has closed, at once or from a later callback. Dropping it unused
/// counts as a failure. See [`Lifecycle::on_close`](crate::Lifecycle::on_close).
#[must_use = "a resource counts as failed unless it calls `ok`"]
pub struct Closing(OneShot<Outcome>);

impl Closing {
    /// The resource has closed.
    pub fn ok(self) {
        self.0.send(Ok(()));
    }

    /// The resource failed to close. That is logged and makes the exit code 1.
    pub fn fail(self, error: impl Display) {
        self.0.send(Err(error.to_string()));
    }

    /// [`ok`](Self::ok) or [`fail`](Self::fail), as `result` says.
    pub fn finish(self, result: Result<(), impl Display>) {
        self.0.send(result.map_err(|error| error.to_string()));
    }
}

impl fmt::Debug for Closing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closing").finish_non_exhaustive()
    }
}

impl Shutdown {
    pub fn add_resource(&self, resource: Resource) {
        self.0.resources.open.borrow_mut().push(resource);
        // Start-up that was still under way at the signal may open something this late.
        let catch_up = self.callback(|shutdown, lp| match shutdown.stage() {
            Stage::NotReady | Stage::Draining => shutdown.arm_bound(lp),
            Stage::RunningEmpty => shutdown.close_resources(lp),
            _ => {}
        });
        if self.reason().is_some() {
            self.begun_signal().on_abort(move |lp, _| catch_up(lp));
        }
    }

    pub fn add_flush(&self, flush: Flush) {
        self.0.resources.flushes.borrow_mut().push(flush);
    }

    pub(super) fn can_flush(&self, lp: &Loop) -> bool {
        !self.0.resources.flushes.borrow().is_empty() && !self.time_left(lp).is_zero()
    }

    fn next_flush(&self, lp: &mut Loop) -> Option<Resource> {
        let flushes = self.can_flush(lp).then(|| self.0.resources.flushes.borrow().clone())?;
        let is_needed = |flush: &Flush| lp.protect(|_| (flush.is_needed)()) == Some(true);
        let Flush { label, run, .. } = flushes.into_iter().rfind(is_needed)?;
        let close = Box::new(move |lp: &mut Loop, closing| run(lp, closing));
        Some(Resource { label, close })
    }

    pub(super) fn has_resources(&self) -> bool {
        !self.0.resources.open.borrow().is_empty() || !self.0.resources.flushes.borrow().is_empty()
    }

    pub(super) fn closing_resource(&self) -> Option<String> {
        self.0.resources.closing.borrow().as_ref().map(|attempt| attempt.label.to_string())
    }

    /// Says whether there was one left to close.
    pub(super) fn close_next_resource(&self, lp: &mut Loop) -> bool {
        let next = self.0.resources.open.borrow_mut().pop();
        let leaves_half = next.is_some() && self.has_resources();
        let Some(Resource { label, close }) = next.or_else(|| self.next_flush(lp)) else {
            return false;
        };
        log::info!("closing {label}");
        lp.emit(Event::Resource { state: "closing", label: &label });
        let left = self.time_left(lp);
        let bound = if leaves_half { left / 2 } else { left };
        let attempt = Rc::new(Attempt { label, began: lp.now(), bound });
        self.0.resources.closing.replace(Some(attempt.clone()));
        self.arm_bound(lp);

        let shutdown = self.clone();
        let closing = Closing(OneShot::new(lp.callback_queue(), move |lp, outcome| {
            let outcome = outcome.unwrap_or_else(|| Err("it never said that it had closed".into()));
            shutdown.resource_ended(lp, &attempt, Some(outcome));
        }));
        lp.set_immediate(|lp| close(lp, closing));
        true
    }

    pub(super) fn time_for_resource(&self, lp: &Loop) -> Duration {
        let attempt = self.0.resources.closing.borrow();
        let own = attempt.as_ref().map(|it| it.bound.saturating_sub(lp.now() - it.began));
        own.unwrap_or_default().min(self.time_left(lp))
    }

    pub(super) fn resource_hung(&self, lp: &mut Loop) {
        let Some(attempt) = self.0.resources.closing.borrow().clone() else { return };
        let shutdown = self.clone();
        // Behind the immediate that asks it to close, and behind its answer if that comes at once.
        // So even with no time left it gets one try.
        lp.set_immediate(|lp| {
            lp.callback_queue().defer(move |lp| shutdown.resource_ended(lp, &attempt, None));
        });
    }

    /// `outcome` is `None` if its time ran out.
    fn resource_ended(&self, lp: &mut Loop, attempt: &Rc<Attempt>, outcome: Option<Outcome>) {
        if self.0.resources.closing.borrow_mut().take_if(|now| Rc::ptr_eq(now, attempt)).is_none() {
            return; // We had already moved on.
        }
        let (label, took) = (&attempt.label, (lp.now() - attempt.began).as_millis());
        let state = if outcome == Some(Ok(())) { "closed" } else { "failed" };
        lp.emit(Event::Resource { state, label });
        match outcome {
            Some(Ok(())) => log::info!("closed {label} in {took} ms"),
            Some(Err(error)) => self.fail(lp, format_args!("{label} failed to close: {error}")),
            None => self.fail(lp, format_args!("{label} did not close within {took} ms")),
        }
        self.close_resources(lp);
    }
}
