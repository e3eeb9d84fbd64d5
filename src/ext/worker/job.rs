//! One claimed job, from its claim until the source has its outcome.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Attempt, Claim, Claimer, Lease, Outcome, Reply, Source, WorkerLimits};
use crate::{AbortController, AbortReason, Guard, Loop, Timer};

/// Leaves time for a renewal to fail and be tried again.
const RENEWALS_PER_LEASE: u32 = 3;

type TimerSlot = Cell<Option<Timer>>;

/// Its cells are never borrowed while application code runs.
pub(super) struct ClaimedJob<S: Source> {
    worker: Rc<Claimer<S>>,
    claim: Claim<S::Job>,
    /// What keeps resources open until the outcome is recorded.
    guard: Cell<Option<Guard>>,
    abort: AbortController,
    outcome: RefCell<Option<Outcome>>,
    lease: Cell<Lease>,
    is_renewing: Cell<bool>,
    /// Of calls to the source, in a row.
    failures: Cell<u32>,
    next_call: TimerSlot,
    lease_end: TimerSlot,
    job_timeout: TimerSlot,
}

/// Running.
impl<S: Source> ClaimedJob<S> {
    /// It takes up one of the worker's places until it leaves.
    pub fn new(lp: &mut Loop, worker: &Rc<Claimer<S>>, claim: Claim<S::Job>) -> Rc<Self> {
        worker.held.set(worker.held.get() + 1);
        let job = Rc::new(ClaimedJob {
            worker: worker.clone(),
            claim,
            guard: Cell::new(None),
            abort: AbortController::new(lp),
            outcome: RefCell::new(None),
            lease: Cell::new(Lease::Held),
            is_renewing: Cell::new(false),
            failures: Cell::new(0),
            next_call: Cell::new(None),
            lease_end: Cell::new(None),
            job_timeout: Cell::new(None),
        });
        job.guard.set(Some(lp.guard(job.to_string())));
        job
    }

    pub fn give_back(self: Rc<Self>, lp: &mut Loop) {
        self.conclude(lp, Outcome::GiveBack);
    }

    pub fn run(self: Rc<Self>, lp: &mut Loop, leased_at: Instant) {
        self.extend_lease(lp, leased_at);
        let (number, most) = (self.claim.attempt, self.limits().max_attempts);
        if number > most {
            // It may be what killed the workers that had it.
            let error = format!("none of its {most} attempts recorded a success");
            return self.conclude(lp, Outcome::GiveUp { error });
        }
        self.schedule(lp, &self.job_timeout, self.limits().job_timeout, Self::time_out);
        let job = self.clone();
        let reply = Reply::new(lp, self.abort.signal(), move |lp, result| {
            let outcome = result.unwrap_or_else(|error| job.outcome_of_failure(error));
            job.conclude(lp, outcome);
        });
        lp.protect(|lp| (self.worker.handler)(lp, &self.claim.job, Attempt { number, reply }));
    }

    /// The job keeps its place: nothing can stop its work, and the bound on that must be real.
    fn time_out(self: Rc<Self>, _: &mut Loop) {
        log::warn!("{self} is still running after {} ms", self.limits().job_timeout.as_millis());
        self.abort.abort(AbortReason::TimedOut);
    }

    fn outcome_of_failure(&self, error: String) -> Outcome {
        if self.claim.attempt >= self.limits().max_attempts {
            return Outcome::GiveUp { error };
        }
        Outcome::Retry { delay: self.limits().retry_backoff.delay(self.claim.attempt), error }
    }
}

/// Keeping the lease.
impl<S: Source> ClaimedJob<S> {
    fn extend_lease(self: &Rc<Self>, lp: &mut Loop, since: Instant) {
        let (lease, used) = (self.limits().lease, lp.now().saturating_duration_since(since));
        self.failures.set(0);
        self.schedule(lp, &self.lease_end, lease.saturating_sub(used), Self::lose_lease);
        let until_renewal = (lease / RENEWALS_PER_LEASE).saturating_sub(used);
        self.schedule(lp, &self.next_call, until_renewal, Self::renew);
    }

    fn renew(self: Rc<Self>, lp: &mut Loop) {
        if self.abort.signal().is_aborted() {
            return;
        }
        self.is_renewing.set(true);
        let since = lp.now();
        let reply = self.reply(lp, move |job, lp, result| job.renewed(lp, since, result));
        self.worker.source.renew(lp, &self.claim.job, self.limits().lease, reply);
    }

    fn renewed(self: Rc<Self>, lp: &mut Loop, since: Instant, result: Result<Lease, String>) {
        self.is_renewing.set(false);
        match result {
            _ if self.lease.get() == Lease::Lost => {}
            Ok(Lease::Held) => self.extend_lease(lp, since),
            Ok(Lease::Lost) => self.clone().lose_lease(lp),
            Err(error) => {
                log::warn!("cannot renew the lease on {self}: {error}");
                self.call_again(lp, Self::renew);
            }
        }
        self.settle(lp);
    }

    fn lose_lease(self: Rc<Self>, lp: &mut Loop) {
        log::warn!("lost the lease on {self}; another worker may run it");
        clear(lp, &self.lease_end);
        self.lease.set(Lease::Lost);
        self.abort.abort(AbortReason::Cancelled);
    }
}

/// Recording the outcome.
impl<S: Source> ClaimedJob<S> {
    fn conclude(self: Rc<Self>, lp: &mut Loop, outcome: Outcome) {
        let attempt = self.claim.attempt;
        match &outcome {
            Outcome::Done => log::debug!("{self} is done"),
            Outcome::GiveBack => log::info!("giving back {self}"),
            Outcome::Retry { error, .. } => log::warn!("{self} failed attempt {attempt}: {error}"),
            Outcome::GiveUp { error } => log::error!("{self} failed for good: {error}"),
        }
        clear(lp, &self.job_timeout);
        self.outcome.replace(Some(outcome));
        // A renewal that landed after the outcome would take the job again.
        if !self.is_renewing.get() {
            self.settle(lp);
        }
    }

    /// Does nothing while the job runs.
    fn settle(self: Rc<Self>, lp: &mut Loop) {
        let Some(outcome) = self.outcome.borrow().clone() else { return };
        clear(lp, &self.next_call);
        if self.lease.get() == Lease::Lost && outcome != Outcome::Done {
            return self.leave(lp);
        }
        let reply = self.reply(lp, Self::settled);
        self.worker.source.settle(lp, &self.claim.job, outcome, reply);
    }

    fn settled(self: Rc<Self>, lp: &mut Loop, result: Result<(), String>) {
        let Err(error) = result else { return self.leave(lp) };
        // The end of the lease gives a job back anyway, so that is not worth a shutdown's time.
        if self.lease.get() == Lease::Lost || *self.outcome.borrow() == Some(Outcome::GiveBack) {
            log::error!("cannot settle {self}, so it will be claimed again: {error}");
            return self.leave(lp);
        }
        log::warn!("cannot settle {self} yet: {error}");
        self.call_again(lp, Self::settle);
    }

    fn leave(&self, lp: &mut Loop) {
        clear(lp, &self.lease_end);
        drop(self.guard.take());
        self.worker.make_room(lp);
    }
}

/// Calls and timers.
impl<S: Source> ClaimedJob<S> {
    fn limits(&self) -> &WorkerLimits {
        &self.worker.limits
    }

    fn reply<T>(
        self: &Rc<Self>,
        lp: &mut Loop,
        done: impl FnOnce(Rc<Self>, &mut Loop, Result<T, String>) + 'static,
    ) -> Reply<T> {
        let (job, call) = (self.clone(), AbortController::new(lp));
        let done = move |lp: &mut Loop, result| done(job, lp, result);
        Reply::within(lp, self.limits().call_timeout, call, done, |_, _| {})
    }

    fn call_again(self: &Rc<Self>, lp: &mut Loop, call: fn(Rc<Self>, &mut Loop)) {
        self.failures.set(self.failures.get().saturating_add(1));
        let pause = self.limits().source_backoff.delay(self.failures.get());
        let longest = self.limits().lease / RENEWALS_PER_LEASE;
        self.schedule(lp, &self.next_call, pause.min(longest), call);
    }

    fn schedule(
        self: &Rc<Self>,
        lp: &mut Loop,
        slot: &TimerSlot,
        delay: Duration,
        step: fn(Rc<Self>, &mut Loop),
    ) {
        clear(lp, slot);
        let job = self.clone();
        let timer = lp.set_timeout(delay, move |lp| step(job, lp));
        // The guard holds the loop, under a better name.
        lp.unref(timer);
        slot.set(Some(timer));
    }
}

fn clear(lp: &mut Loop, slot: &TimerSlot) {
    if let Some(timer) = slot.take() {
        lp.clear_timeout(timer);
    }
}

impl<S: Source> fmt::Display for ClaimedJob<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job {} of worker {}", self.claim.id, self.worker.name)
    }
}
