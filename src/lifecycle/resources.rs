//! Closing resources, one at a time and last registered first.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::{self, Display};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::Lifecycle;
use super::sequence::Stage;
use crate::trace::Event;
use crate::{AbortController, AbortReason, Loop};

type Close = Box<dyn FnOnce(&mut Loop, Closing)>;

pub(super) struct Resource {
    pub label: Cow<'static, str>,
    pub bound: Option<Duration>,
    pub close: Close,
}

/// A resource that has been asked to close.
pub(super) struct Attempt {
    label: Cow<'static, str>,
    began: Instant,
    bound: Duration,
    result: RefCell<Option<Result<(), String>>>,
    /// Wakes the lifecycle, which is how a [`Closing`] can be settled with no `&mut Loop`.
    settled: AbortController,
}

/// How a resource says that it has closed, at once or from a later callback. Dropping it unused
/// counts as a failure. See [`Lifecycle::on_close`].
#[must_use = "a resource counts as failed unless it calls `ok`"]
pub struct Closing(Rc<Attempt>);

impl Closing {
    /// The resource has closed.
    pub fn ok(self) {
        self.settle(Ok(()));
    }

    /// The resource failed to close. That is logged and makes the exit code 1.
    pub fn fail(self, error: impl Display) {
        self.settle(Err(error.to_string()));
    }

    /// [`ok`](Self::ok) or [`fail`](Self::fail), as `result` says.
    pub fn finish(self, result: Result<(), impl Display>) {
        self.settle(result.map_err(|error| error.to_string()));
    }

    fn settle(&self, result: Result<(), String>) {
        self.0.result.borrow_mut().get_or_insert(result);
        self.0.settled.abort(AbortReason::Shutdown);
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        self.settle(Err("it never said that it had closed".into()));
    }
}

impl fmt::Debug for Closing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Closing").field(&self.0.label).finish()
    }
}

impl Lifecycle {
    /// Registers a resource to close once no request or guarded work can still need it.
    ///
    /// Resources close one at a time, last registered first, so register each as you open it.
    /// Each may take half the time that is left, and the very last all of it. One that fails or
    /// hangs is logged by `label` and makes the exit code 1, and the rest still close. The
    /// [`reporter`](Self::reporter), if there is one, is always the very last.
    pub fn on_close(
        &self,
        label: impl Into<Cow<'static, str>>,
        close: impl FnOnce(&mut Loop, Closing) + 'static,
    ) {
        self.add_resource(Resource { label: label.into(), bound: None, close: Box::new(close) });
    }

    /// Like [`on_close`](Self::on_close), with a bound of its own. The deadline still applies.
    pub fn on_close_within(
        &self,
        label: impl Into<Cow<'static, str>>,
        bound: Duration,
        close: impl FnOnce(&mut Loop, Closing) + 'static,
    ) {
        let (label, bound) = (label.into(), Some(bound));
        self.add_resource(Resource { label, bound, close: Box::new(close) });
    }

    fn add_resource(&self, resource: Resource) {
        self.0.resources.borrow_mut().push(resource);
        // Start-up that was still under way at the signal may open something this late.
        let catch_up = self.step(|lifecycle, lp| match lifecycle.stage() {
            Stage::NotReady | Stage::Draining => lifecycle.arm_bound(lp),
            Stage::RunningEmpty => lifecycle.close_resources(lp),
            _ => {}
        });
        if self.shutdown_reason().is_some() {
            self.on_shutdown(move |lp, _| catch_up(lp));
        }
    }

    pub(super) fn has_resources(&self) -> bool {
        !self.0.resources.borrow().is_empty() || self.reporter().is_some()
    }

    pub(super) fn closing_resource(&self) -> Option<String> {
        self.0.resource_closing.borrow().as_ref().map(|attempt| attempt.label.to_string())
    }

    /// Says whether there was one left to close.
    pub(super) fn close_next_resource(&self, lp: &mut Loop) -> bool {
        let next = self.0.resources.borrow_mut().pop().or_else(|| self.pending_reports(lp));
        let Some(Resource { label, bound, close }) = next else {
            return false;
        };
        log::info!("closing {label}");
        lp.record(Event::Resource("closing", &label));
        let left = self.time_left(lp);
        let bound = bound.unwrap_or(if self.has_resources() { left / 2 } else { left }).min(left);
        let (result, settled) = (RefCell::default(), AbortController::new(lp));
        let attempt = Rc::new(Attempt { label, began: lp.now(), bound, result, settled });
        self.0.resource_closing.replace(Some(attempt.clone()));
        self.arm_bound(lp);

        let (lifecycle, settled) = (self.clone(), attempt.clone());
        attempt.settled.signal().on_abort(move |lp, _| lifecycle.resource_ended(lp, &settled));
        lp.set_immediate(|lp| close(lp, Closing(attempt)));
        true
    }

    pub(super) fn time_for_resource(&self, lp: &Loop) -> Duration {
        let attempt = self.0.resource_closing.borrow();
        let own = attempt.as_ref().map(|it| it.bound.saturating_sub(lp.now() - it.began));
        own.unwrap_or_default().min(self.time_left(lp))
    }

    pub(super) fn resource_hung(&self, lp: &mut Loop) {
        let attempt = self.0.resource_closing.borrow().clone();
        let lifecycle = self.clone();
        // Behind the immediate that asks it to close, so even with no time left it gets one try.
        lp.set_immediate(move |lp| attempt.iter().for_each(|it| lifecycle.resource_ended(lp, it)));
    }

    fn resource_ended(&self, lp: &mut Loop, attempt: &Rc<Attempt>) {
        if self.0.resource_closing.borrow_mut().take_if(|now| Rc::ptr_eq(now, attempt)).is_none() {
            return; // We had already moved on.
        }
        let (label, took) = (&attempt.label, (lp.now() - attempt.began).as_millis());
        let result = attempt.result.take();
        lp.record(Event::Resource(if result == Some(Ok(())) { "closed" } else { "failed" }, label));
        match result {
            Some(Ok(())) => log::info!("closed {label} in {took} ms"),
            Some(Err(error)) => self.fail(lp, format_args!("{label} failed to close: {error}")),
            None => self.fail(lp, format_args!("{label} did not close within {took} ms")),
        }
        self.close_resources(lp);
    }
}
