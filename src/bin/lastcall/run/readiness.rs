//! Asking a new copy, again and again, until it can serve.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use lastcall::{Exit, Loop};

use super::check::Finding;
use super::health;
use super::instance::Instance;
use super::machine::Fault;
use crate::cli::ReadyPath;

/// A listener is open to other machines until we have seen it. But a look can hold up the loop for
/// some milliseconds, and a request is work for the application.
const LOOK_INTERVAL: Duration = Duration::from_millis(40);
const REQUEST_INTERVAL: Duration = Duration::from_millis(100);

/// Someone at a terminal should not have to sit out the whole timeout to learn what is wrong.
const HINT_AFTER: Duration = Duration::from_secs(3);

struct Readiness {
    copy: Rc<Instance>,
    /// Each tries the next of the addresses that may lead there.
    knocks: Cell<usize>,
    /// Why it is not ready, and the likely cause.
    diagnosis: RefCell<String>,
}

pub fn wait_for(
    lp: &mut Loop,
    copy: &Rc<Instance>,
    timeout: Duration,
    hint: impl FnOnce(&str) + 'static,
) {
    let (knocks, diagnosis) = Default::default();
    let readiness = Rc::new(Readiness { copy: copy.clone(), knocks, diagnosis });
    let this = readiness.clone();
    copy.if_still_in_phase(lp, HINT_AFTER, move |_| {
        hint(&format!("still waiting for {}: {}", this.copy, this.diagnosis.borrow()));
    });
    let this = readiness.clone();
    copy.if_still_in_phase(lp, timeout, move |lp| {
        let (copy, millis, cause) = (&this.copy, timeout.as_millis(), this.diagnosis.take());
        this.fail(
            lp,
            format!("{copy} was not ready in {millis} ms (--restart-timeout-ms): {cause}"),
        );
    });
    readiness.look_after(lp, Duration::ZERO);
}

impl Readiness {
    fn look_after(self: &Rc<Self>, lp: &mut Loop, delay: Duration) {
        self.diagnosis.replace(format!(
            "nothing listens on port {}; does it ignore PORT? It must listen on the port in that \
             variable, or take {{port}} in an argument",
            self.copy.port.number()
        ));
        let this = self.clone();
        self.copy.checks.plan(lp, delay, move |lp| match this.copy.port.secure() {
            Err(why) => this.fail(lp, why),
            Ok(addresses) if addresses.is_empty() => this.look_after(lp, LOOK_INTERVAL),
            Ok(addresses) => {
                let turn = this.knocks.replace(this.knocks.get() + 1);
                this.knock(lp, addresses[turn % addresses.len()]);
            }
        });
    }

    fn knock(self: &Rc<Self>, lp: &mut Loop, address: SocketAddr) {
        let (this, port) = (self.clone(), address.port());
        let stuck = format!("it listens on port {port}, but accepts no connection; is it stuck?");
        self.diagnosis.replace(stuck);
        self.copy.checks.make(lp, address, None, move |lp, finding| {
            match (finding, this.copy.options.app.ready_path()) {
                (Finding::Passed, None) => this.pass(lp, address),
                (Finding::Passed, Some(ReadyPath { path, .. })) => {
                    this.diagnosis
                        .replace(format!("it has not answered GET {path} (--ready-path)"));
                    this.ask(lp, address);
                }
                _ => this.look_after(lp, LOOK_INTERVAL),
            }
        });
    }

    fn ask(self: &Rc<Self>, lp: &mut Loop, address: SocketAddr) {
        let this = self.clone();
        self.copy.checks.make(
            lp,
            address,
            self.copy.options.app.ready_path(),
            move |lp, finding| {
                match finding {
                    Finding::Passed => return this.pass(lp, address),
                    Finding::Refused => return this.look_after(lp, LOOK_INTERVAL),
                    Finding::Failed(why) => _ = this.diagnosis.replace(why),
                    Finding::Unknown => {}
                }
                let again = this.clone();
                this.copy.checks.plan(lp, REQUEST_INTERVAL, move |lp| again.ask(lp, address));
            },
        );
    }

    /// It may have opened further listeners since the first.
    fn pass(&self, lp: &mut Loop, address: SocketAddr) {
        match self.copy.port.secure().and_then(|_| self.copy.become_ready(lp, address)) {
            // Only now, so that the check for the end of a probation never comes too early.
            Ok(proxy) => health::watch(lp, &self.copy, address, proxy),
            Err(why) => self.fail(lp, why),
        }
    }

    fn fail(&self, lp: &mut Loop, why: String) {
        self.copy.fail(lp, Fault::NeverReady, why, Exit::FAILURE);
    }
}
