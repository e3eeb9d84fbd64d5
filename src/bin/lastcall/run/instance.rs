//! One running copy of the application, from its start to the end of its last process.
//!
//! It tells the supervisor what happens to it, and decides nothing.

use std::cell::{Cell, OnceCell, RefCell};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use lastcall::child::{Port, ProcessGroup};
use lastcall::logging::Timestamp;
use lastcall::proxy::Proxy;
use lastcall::wait::Latch;
use lastcall::{Config, Exit, Loop, Signal, Timer};

use super::assets::Assets;
use super::check::Checks;
use super::exposure::PrivatePort;
use super::front::Upstream;
use super::machine::{Event, Failure, Fault, Id};
use super::{launch, status};
use crate::cli::Options;

type Listener = Box<dyn Fn(&mut Loop, Event)>;

pub struct Instance {
    pub id: Id,
    pub options: Rc<Options>,
    pub group: ProcessGroup,
    pub port: Rc<PrivatePort>,
    /// With no link in it.
    pub folder: PathBuf,
    /// When it became ready, or until then when it was started.
    pub since: Cell<Timestamp>,
    /// What is wrong with it, until it passes a check again.
    pub failure: RefCell<Option<Failure>>,
    /// Empty if it has never been ready.
    pub upstream: OnceCell<Rc<Upstream>>,
    phase: Cell<Phase>,
    /// These two end with the phase.
    pub checks: Checks,
    timers: RefCell<Vec<Timer>>,
    /// Opens when its last process has gone, with what that means for our exit code.
    pub stopped: Latch<Exit>,
    listener: Listener,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Starting,
    Ready,
    Retiring,
    Stopping,
}

impl Instance {
    pub fn spawn(
        lp: &mut Loop,
        id: Id,
        folder: PathBuf,
        options: &Rc<Options>,
        listener: Listener,
    ) -> Result<Rc<Instance>, String> {
        let port = Port::reserve()
            .map_err(|error| format!("cannot find a port for the application: {error}"))?;
        let group = launch::spawn(lp, &options.app.command, &folder, port.number())?;
        let copy = Rc::new(Instance {
            id,
            options: options.clone(),
            port: Rc::new(PrivatePort::new(port, group.clone(), options.app.may_be_exposed)),
            group,
            folder,
            since: Cell::new(Timestamp::now()),
            failure: RefCell::default(),
            upstream: OnceCell::new(),
            phase: Cell::new(Phase::Starting),
            checks: Checks::default(),
            timers: RefCell::default(),
            stopped: Latch::new(lp.callback_queue()),
            listener,
        });
        log::info!("started {copy} in {:?} with PORT={}", copy.folder, copy.port.number());
        let this = copy.clone();
        copy.group.on_exit(move |lp, status| this.note_exit(lp, &status));
        Ok(copy)
    }

    pub fn become_ready(&self, lp: &mut Loop, address: SocketAddr) -> Result<Proxy, String> {
        let upstream = Upstream::new(address, Assets::open(&self.options, &self.folder)?)?;
        self.upstream.get_or_init(|| upstream.clone());
        self.enter(lp, Phase::Ready);
        self.since.set(Timestamp::now());
        self.tell(lp, Event::Ready(self.id));
        Ok(upstream.proxy.clone())
    }

    pub fn is_ready(&self) -> bool {
        self.phase.get() == Phase::Ready
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        Some(&self.upstream.get()?.proxy)
    }

    pub fn if_still_in_phase(
        &self,
        lp: &mut Loop,
        after: Duration,
        then: impl FnOnce(&mut Loop) + 'static,
    ) {
        self.timers.borrow_mut().push(lp.set_timeout(after, then));
    }

    /// Phases only go forward. Says whether this one is new.
    fn enter(&self, lp: &mut Loop, phase: Phase) -> bool {
        if phase <= self.phase.get() {
            return false;
        }
        if self.phase.replace(phase) == Phase::Starting {
            self.port.clone().keep_secure_until(lp, &self.stopped);
        }
        self.checks.cancel(lp);
        self.timers.take().into_iter().for_each(|timer| lp.clear_timeout(timer));
        true
    }

    fn note_exit(&self, lp: &mut Loop, status: &io::Result<ExitStatus>) {
        let (exit, how) = (status::as_exit(status), status::describe(status));
        match self.phase.get() {
            Phase::Starting => {
                let (exit, advice) = match exit {
                    Exit::SUCCESS => {
                        (Exit::FAILURE, "it must be a server that stays in the foreground")
                    }
                    exit => (exit, "its own output may say why"),
                };
                let why = format!("{self} ended before it was ready ({how}); {advice}");
                self.fail(lp, Fault::NeverReady, why, exit);
            }
            Phase::Ready | Phase::Retiring => {
                let advice = match status::is_from(Signal::TERM, status) {
                    true => "; signal lastcall alone, which under systemd takes KillMode=mixed",
                    false => "",
                };
                let why = format!("{self} ended by itself ({how}){advice}");
                log::error!("{why}");
                self.fail(lp, Fault::Ended, why, exit);
            }
            Phase::Stopping => {}
        }
    }

    pub fn fail(&self, lp: &mut Loop, fault: Fault, why: String, exit: Exit) {
        if self.phase.get() <= Phase::Ready {
            let failure = Failure { fault, why, exit_code: exit.code() };
            self.failure.replace(Some(failure.clone()));
            self.tell(lp, Event::Failed(self.id, failure));
        }
    }

    pub fn tell(&self, lp: &mut Loop, event: Event) {
        (self.listener)(lp, event);
    }

    /// Lets its requests finish, and then stops it. Nobody waits for that, so it has a long time.
    pub fn retire(self: &Rc<Self>, lp: &mut Loop, config: &Config) {
        let (began, least) = (lp.now(), config.shutdown_timeout);
        let Some(proxy) = self.proxy() else { return self.stop(lp, least) };
        if !self.enter(lp, Phase::Retiring) {
            return;
        }
        log::info!("draining {self}");
        let (this, in_all) = (self.clone(), config.replaced_timeout);
        self.if_still_in_phase(lp, in_all, move |lp| {
            lp.report_cut(format_args!(
                "out of time (--replaced-timeout-ms): {this} still has requests"
            ));
            this.stop(lp, least);
        });
        // One that has failed may well be deaf to the signal too.
        let in_all = if self.failure.borrow().is_some() { least } else { in_all };
        let this = self.clone();
        proxy.close(lp, move |lp| {
            this.stop(lp, in_all.saturating_sub(lp.now() - began).max(least));
        });
    }

    /// Its signal now, and SIGKILL after `grace`. A second call does nothing.
    pub fn stop(self: &Rc<Self>, lp: &mut Loop, grace: Duration) {
        if !self.enter(lp, Phase::Stopping) {
            return;
        }
        self.proxy().inspect(|proxy| proxy.close_all_connections());
        log::info!("stopping {self}");
        let (this, signal) = (self.clone(), self.options.app.signal);
        self.group.stop_with(lp, signal, grace, move |lp, status| {
            let level = if status.is_ok() { log::Level::Info } else { log::Level::Error };
            log::log!(level, "stopped {this}: {}", status::describe(&status));
            this.stopped.open(status::after_our(signal, &status));
            this.tell(lp, Event::Gone(this.id));
        });
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the application (pid {})", self.group.pid())
    }
}
