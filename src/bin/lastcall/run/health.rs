//! Checking a copy that has become ready, for as long as it may get requests.
//!
//! A server with one worker leaves a check waiting behind a long request, just as a hung one does.
//! So only silence counts against it: time in which it sends no byte to anyone.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lastcall::proxy::Proxy;
use lastcall::{AbortController, AbortReason, Loop, Timer};

use super::check::{self, Finding};
use super::machine::Fault;
use crate::cli::{Application, ReadyPath};

/// A worker that is being replaced can fail one check, so a failure must repeat.
const FAILURES_IN_A_ROW: u32 = 3;
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// How often we look at a copy that has yet to answer a check.
const SILENCE_STEP: Duration = Duration::from_millis(500);
const LATE_AFTER: Duration = Duration::from_secs(1);
/// For a copy that has no request to keep it busy.
const UNWELL_AFTER: Duration = Duration::from_secs(5);

pub enum Verdict {
    Passed,
    Late,
    Failed(Fault, String),
}

type Listener = Box<dyn Fn(&mut Loop, Verdict)>;

pub struct Health {
    address: SocketAddr,
    proxy: Proxy,
    path: Option<ReadyPath>,
    interval: Duration,
    hung_timeout: Duration,
    /// A check is made then too, as a deploy waits for it.
    probation_ends: Instant,
    /// `None` once it is stopped.
    listener: RefCell<Option<Rc<Listener>>>,
    /// The next step. There is always one.
    timer: Cell<Option<Timer>>,
    /// The check that is waited for, and its latest repeat.
    under_way: [RefCell<AbortController>; 2],
    failures: Cell<u32>,
}

/// A wait for an answer. It is added up in steps, so that time in which we did not run does not count.
#[derive(Clone, Copy)]
struct Wait {
    began: Instant,
    in_all: Duration,
    in_silence: Duration,
    bytes_read: u64,
}

impl Health {
    pub fn start(
        lp: &mut Loop,
        address: SocketAddr,
        proxy: Proxy,
        app: &Application,
        listener: Listener,
    ) -> Rc<Health> {
        let health = Rc::new(Health {
            address,
            proxy,
            path: app.ready_path().cloned(),
            interval: app.check_interval,
            hung_timeout: app.hung_timeout,
            probation_ends: lp.now() + app.probation,
            listener: RefCell::new(Some(Rc::new(listener))),
            timer: Cell::new(None),
            under_way: [(); 2].map(|()| RefCell::new(AbortController::new(lp))),
            failures: Cell::new(0),
        });
        health.check_after(lp, health.interval);
        health
    }

    pub fn stop(&self, lp: &mut Loop) {
        self.listener.take();
        self.cancel_checks();
        self.timer.take().inspect(|&timer| lp.clear_timeout(timer));
    }

    fn cancel_checks(&self) {
        self.under_way.iter().for_each(|it| it.borrow().abort(AbortReason::Cancelled));
    }

    fn check_after(self: &Rc<Self>, lp: &mut Loop, delay: Duration) {
        let on_probation = self.probation_ends.checked_duration_since(lp.now());
        let delay = on_probation.map_or(delay, |left| left.min(delay).min(LATE_AFTER));
        self.next_step(lp, delay, |health, lp| {
            let (in_all, in_silence) = Default::default();
            let wait =
                Wait { began: lp.now(), in_all, in_silence, bytes_read: health.proxy.bytes_read() };
            health.next_step(lp, SILENCE_STEP, move |health, lp| health.go_on_waiting(lp, wait));
            health.check(lp, &health.under_way[0]);
        });
    }

    fn check(self: &Rc<Self>, lp: &mut Loop, place: &RefCell<AbortController>) {
        place.replace(AbortController::new(lp)).abort(AbortReason::Cancelled);
        let (health, cancelled) = (self.clone(), place.borrow().signal());
        let done = move |lp: &mut Loop, finding| health.hear(lp, finding);
        match &self.path {
            Some(path) => check::ask(lp, self.address, path, &cancelled, done),
            None => check::knock(lp, self.address, &cancelled, done),
        }
    }

    fn hear(self: &Rc<Self>, lp: &mut Loop, finding: Finding) {
        self.cancel_checks();
        let verdict = match finding {
            Finding::Unknown => return self.check_after(lp, self.interval),
            Finding::Passed => Verdict::Passed,
            Finding::Refused => Verdict::Failed(Fault::Deaf, "its port refuses connections".into()),
            Finding::Failed(why) => Verdict::Failed(Fault::Unwell, why),
        };
        let has_passed = matches!(verdict, Verdict::Passed);
        self.failures.set(if has_passed { 0 } else { self.failures.get().saturating_add(1) });
        if (1..FAILURES_IN_A_ROW).contains(&self.failures.get()) {
            return self.check_after(lp, RETRY_INTERVAL);
        }
        self.check_after(lp, self.interval);
        self.tell(lp, verdict);
    }

    fn go_on_waiting(self: &Rc<Self>, lp: &mut Loop, mut wait: Wait) {
        // A worker that waits for a slow client has nothing to say yet.
        let is_kept = self.proxy.waiting_for_client_since().is_some_and(|it| it <= wait.began);
        let is_silent = !is_kept && self.proxy.bytes_read() == wait.bytes_read;
        wait.in_silence = if is_silent { wait.in_silence + SILENCE_STEP } else { Duration::ZERO };
        wait.in_all += SILENCE_STEP;
        wait.bytes_read = self.proxy.bytes_read();
        self.next_step(lp, SILENCE_STEP, move |health, lp| health.go_on_waiting(lp, wait));
        // It may have lost that one check, and be well. The first keeps its place in the queue.
        if wait.in_all.as_millis() % self.hung_timeout.as_millis() < SILENCE_STEP.as_millis() {
            self.check(lp, &self.under_way[1]);
        }
        self.judge(wait).into_iter().for_each(|verdict| self.tell(lp, verdict));
    }

    fn judge(&self, Wait { in_all, in_silence, .. }: Wait) -> Option<Verdict> {
        let limit = || format!("{} ms (--hung-timeout-ms)", self.hung_timeout.as_millis());
        let (fault, why) = if in_silence >= self.hung_timeout {
            (Fault::Hung, format!("it hangs: it has sent nothing for {}", limit()))
        } else if in_all >= self.hung_timeout && in_silence.is_zero() {
            (Fault::Unwell, format!("it has not answered the check in {}", limit()))
        } else if in_silence >= UNWELL_AFTER && self.proxy.requests() == 0 {
            (
                Fault::Unwell,
                "it does not answer the check, and has no request to keep it busy".into(),
            )
        } else {
            return (in_silence >= LATE_AFTER).then_some(Verdict::Late);
        };
        Some(Verdict::Failed(fault, why))
    }

    /// The last thing that a step does, as the listener may stop us.
    fn tell(&self, lp: &mut Loop, verdict: Verdict) {
        let listener = self.listener.borrow().clone();
        listener.inspect(|listener| listener(lp, verdict));
    }

    fn next_step(
        self: &Rc<Self>,
        lp: &mut Loop,
        delay: Duration,
        step: impl FnOnce(&Rc<Self>, &mut Loop) + 'static,
    ) {
        let health = self.clone();
        let timer = lp.set_timeout(delay, move |lp| step(&health, lp));
        lp.unref(timer);
        self.timer.replace(Some(timer)).inspect(|&last| lp.clear_timeout(last));
    }
}
