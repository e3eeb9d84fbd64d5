//! Keeping a worker supplied: when to claim, how many, and when to stop.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::job::ClaimedJob;
use super::{Claim, Claimer, Phase, Reply, Source};
use crate::{AbortController, AbortReason, Loop};

impl<S: Source> Claimer<S> {
    pub fn start(self: &Rc<Self>, lp: &mut Loop) {
        let weak = Rc::downgrade(self);
        self.stopping.on_abort(move |lp, _| {
            weak.upgrade().inspect(|claimer| claimer.interrupt(lp));
        });
        self.claim_after(lp, Duration::ZERO);
    }

    pub fn wake(self: &Rc<Self>, lp: &mut Loop) {
        let is_polling = matches!(*self.phase.borrow(), Phase::Pausing(_));
        if !self.was_woken.replace(true) && is_polling && self.failures.get() == 0 {
            self.interrupt(lp);
            self.claim_after(lp, Duration::ZERO);
        }
    }

    fn interrupt(&self, lp: &mut Loop) {
        match self.phase.replace(Phase::Idle) {
            Phase::Idle => {}
            Phase::Pausing(timer) => lp.clear_timeout(timer),
            Phase::Claiming(call) => call.abort(AbortReason::Shutdown),
        }
    }

    /// Even no pause goes through a timer, so that jobs which end in one turn share one claim.
    fn claim_after(self: &Rc<Self>, lp: &mut Loop, pause: Duration) {
        if self.stopping.is_aborted() {
            return;
        }
        let claimer = self.clone();
        let timer = lp.set_timeout(pause, move |lp| claimer.claim(lp));
        lp.set_label(timer, format!("worker {}", self.name));
        self.phase.replace(Phase::Pausing(timer));
    }

    fn room(&self) -> usize {
        let room = self.limits.max_running.saturating_sub(self.held.get());
        if self.stopping.is_aborted() { 0 } else { room }
    }

    fn claim(self: Rc<Self>, lp: &mut Loop) {
        if self.room() == 0 {
            self.phase.replace(Phase::Idle);
            return;
        }
        let call = AbortController::new(lp);
        self.phase.replace(Phase::Claiming(call.clone()));
        self.was_woken.set(false);
        // The source starts the lease at some time during the call, so this is the safe guess.
        let since = lp.now();
        let guard = lp.guard(format!("a claim by worker {}", self.name));
        let (claimer, latecomer) = (self.clone(), self.clone());
        let done = move |lp: &mut Loop, result| {
            claimer.claimed(lp, since, result);
            drop(guard);
        };
        let late = move |lp: &mut Loop, claims: Vec<_>| {
            claims
                .into_iter()
                .for_each(|claim| ClaimedJob::new(lp, &latecomer, claim).give_back(lp));
        };
        let reply = Reply::within(lp, self.limits.call_timeout, call, done, late);
        self.source.claim(lp, self.room(), self.limits.lease, reply);
    }

    fn claimed(
        self: &Rc<Self>,
        lp: &mut Loop,
        since: Instant,
        result: Result<Vec<Claim<S::Job>>, String>,
    ) {
        let claims = match result {
            Ok(claims) => claims,
            Err(error) => return self.back_off(lp, &error),
        };
        if self.failures.take() > 0 {
            log::info!("worker {}: its source answers again", self.name);
        }
        let is_empty = claims.is_empty() && !self.was_woken.get();
        self.claim_after(lp, if is_empty { self.limits.poll_interval } else { Duration::ZERO });
        for claim in claims {
            match self.room() {
                0 => ClaimedJob::new(lp, self, claim).give_back(lp),
                _ => ClaimedJob::new(lp, self, claim).run(lp, since),
            }
        }
    }

    fn back_off(self: &Rc<Self>, lp: &mut Loop, error: &str) {
        // The shutdown calls off a claim, so its failure is no news.
        if !self.stopping.is_aborted() {
            self.failures.set(self.failures.get().saturating_add(1));
            let pause = self.limits.source_backoff.delay(self.failures.get());
            let (name, ms) = (&self.name, pause.as_millis());
            log::warn!("worker {name}: cannot claim: {error}; trying again in {ms} ms");
            self.claim_after(lp, pause);
        }
    }

    /// A job has left.
    pub fn make_room(self: &Rc<Self>, lp: &mut Loop) {
        self.held.set(self.held.get() - 1);
        if matches!(*self.phase.borrow(), Phase::Idle) {
            self.claim_after(lp, Duration::ZERO);
        }
    }
}
