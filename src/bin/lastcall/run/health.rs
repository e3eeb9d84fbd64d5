//! Checking a copy that has become ready, for as long as it may get requests.
//!
//! A server with one worker leaves a check waiting behind a long request, just as a hung one does.
//! So only silence counts against it: time in which it sends no byte to anyone.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lastcall::proxy::Proxy;
use lastcall::{Exit, Loop};

use super::check::Finding;
use super::instance::Instance;
use super::machine::{Event, Fault};

/// A worker that is being replaced can fail one check, so a failure must repeat.
const FAILURES_IN_A_ROW: u32 = 3;
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// How often we look at a copy that has yet to answer a check.
const SILENCE_STEP: Duration = Duration::from_millis(500);
const LATE_AFTER: Duration = Duration::from_secs(1);
/// For a copy that has no request to keep it busy.
const UNWELL_AFTER: Duration = Duration::from_secs(5);

struct Health {
    copy: Rc<Instance>,
    address: SocketAddr,
    proxy: Proxy,
    /// A check is made then too, as a deploy waits for it.
    probation_ends: Instant,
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

/// It goes on until the copy enters its next phase.
pub fn watch(lp: &mut Loop, copy: &Rc<Instance>, address: SocketAddr, proxy: Proxy) {
    let probation_ends = lp.now() + copy.options.app.probation;
    let health = Health { copy: copy.clone(), address, proxy, probation_ends, failures: 0.into() };
    Rc::new(health).check_after(lp, copy.options.app.check_interval);
}

impl Health {
    fn check_after(self: &Rc<Self>, lp: &mut Loop, delay: Duration) {
        let on_probation = self.probation_ends.checked_duration_since(lp.now());
        let delay = on_probation.map_or(delay, |left| left.min(delay).min(LATE_AFTER));
        let this = self.clone();
        self.copy.checks.cancel(lp);
        self.copy.checks.plan(lp, delay, move |lp| {
            let ((in_all, in_silence), bytes_read) = (Default::default(), this.proxy.bytes_read());
            this.wait(lp, Wait { began: lp.now(), in_all, in_silence, bytes_read });
            this.check(lp);
        });
    }

    fn check(self: &Rc<Self>, lp: &mut Loop) {
        let (this, path) = (self.clone(), self.copy.options.app.ready_path());
        self.copy.checks.make(lp, self.address, path, move |lp, finding| this.hear(lp, finding));
    }

    fn hear(self: &Rc<Self>, lp: &mut Loop, finding: Finding) {
        self.check_after(lp, self.copy.options.app.check_interval);
        let (fault, why) = match finding {
            Finding::Unknown => return,
            Finding::Passed => {
                self.failures.set(0);
                self.copy
                    .failure
                    .take()
                    .inspect(|_| log::info!("{} passes its check again", self.copy));
                return self.copy.tell(lp, Event::Passed(self.copy.id));
            }
            Finding::Refused => (Fault::Deaf, "its port refuses connections".into()),
            Finding::Failed(why) => (Fault::Unwell, why),
        };
        self.failures.set(self.failures.get().saturating_add(1));
        match self.failures.get() {
            ..FAILURES_IN_A_ROW => self.check_after(lp, RETRY_INTERVAL),
            _ => self.fail(lp, fault, &why),
        }
    }

    fn wait(self: &Rc<Self>, lp: &mut Loop, wait: Wait) {
        let this = self.clone();
        self.copy.checks.plan(lp, SILENCE_STEP, move |lp| this.go_on_waiting(lp, wait));
    }

    fn go_on_waiting(self: &Rc<Self>, lp: &mut Loop, mut wait: Wait) {
        // A worker that waits for a slow client has nothing to say yet.
        let is_kept = self.proxy.waiting_for_client_since().is_some_and(|it| it <= wait.began);
        let is_silent = !is_kept && self.proxy.bytes_read() == wait.bytes_read;
        wait.in_silence = if is_silent { wait.in_silence + SILENCE_STEP } else { Duration::ZERO };
        wait.in_all += SILENCE_STEP;
        wait.bytes_read = self.proxy.bytes_read();
        self.wait(lp, wait);
        self.judge(lp, wait);
        // It may have lost that one check, and be well. The first keeps its place in the queue.
        let since_repeat = wait.in_all.as_millis() % self.copy.options.app.hung_timeout.as_millis();
        if since_repeat < SILENCE_STEP.as_millis() && self.copy.is_ready() {
            self.check(lp);
        }
    }

    fn judge(&self, lp: &mut Loop, Wait { in_all, in_silence, .. }: Wait) {
        let timeout = self.copy.options.app.hung_timeout;
        let limit = format!("{} ms (--hung-timeout-ms)", timeout.as_millis());
        if in_silence >= timeout {
            self.fail(lp, Fault::Hung, &format!("it hangs: it has sent nothing for {limit}"));
        } else if in_all >= timeout && in_silence.is_zero() {
            self.fail(lp, Fault::Unwell, &format!("it has not answered the check in {limit}"));
        } else if in_silence >= UNWELL_AFTER && self.proxy.requests() == 0 {
            let why = "it does not answer the check, and has no request to keep it busy";
            self.fail(lp, Fault::Unwell, why);
        } else if in_silence >= LATE_AFTER {
            self.copy.tell(lp, Event::Late(self.copy.id));
        }
    }

    fn fail(&self, lp: &mut Loop, fault: Fault, why: &str) {
        let why = format!("{} fails its check: {why}", self.copy);
        if self.copy.failure.borrow().as_ref().is_none_or(|known| known.fault != fault) {
            log::error!("{why}");
        }
        self.copy.fail(lp, fault, why, Exit::FAILURE);
    }
}
