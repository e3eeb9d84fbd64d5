//! One running copy of the application, from its start to the end of its last process.
//!
//! It tells the supervisor what happens to it, and decides nothing.

use std::cell::{Cell, OnceCell, RefCell};
use std::error::Error;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use lastcall::child::{Port, ProcessGroup};
use lastcall::client::ClientError;
use lastcall::logging::Timestamp;
use lastcall::proxy::{Proxy, ProxyLimits};
use lastcall::wait::Latch;
use lastcall::{Config, Exit, Loop, Signal};

use super::assets::Assets;
use super::exposure::PrivatePort;
use super::health::{Health, Verdict};
use super::launch;
use super::machine::{Event, Failure, Fault, Id};
use super::readiness::Readiness;
use super::status;
use crate::cli::Options;

/// Someone at a terminal should not have to sit out the whole timeout to learn what is wrong.
const HINT_AFTER: Duration = Duration::from_secs(3);

pub fn proxy_to(address: SocketAddr) -> Result<Proxy, ClientError> {
    Proxy::new(&format!("http://{address}"), ProxyLimits::default())
}

/// What an instance has to say.
pub enum News {
    Event(Event),
    /// Why it is not ready yet.
    Hint(String),
}

pub type Listener = Box<dyn Fn(&mut Loop, News)>;

pub struct Instance {
    pub id: Id,
    pub group: ProcessGroup,
    /// With no link in it.
    pub folder: PathBuf,
    /// When it became ready, or until then when it was started.
    pub since: Cell<Timestamp>,
    /// What is wrong with it, until it passes a check again.
    pub failure: RefCell<Option<Failure>>,
    /// None until it is ready.
    pub assets: RefCell<Assets>,
    signal: Signal,
    phase: Cell<Phase>,
    readiness: Rc<Readiness>,
    /// Opens when it leaves the first phase.
    has_started: Latch,
    proxy: OnceCell<Proxy>,
    health: OnceCell<Rc<Health>>,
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

/// Starting.
impl Instance {
    pub fn spawn(
        lp: &mut Loop,
        id: Id,
        folder: PathBuf,
        options: &Rc<Options>,
        listener: Listener,
    ) -> Result<Rc<Instance>, Box<dyn Error>> {
        let app = &options.app;
        let port = Port::reserve()
            .map_err(|error| format!("cannot find a port for the application: {error}"))?;
        let group = launch::spawn(lp, &app.command, &folder, port.number())?;
        let port = Rc::new(PrivatePort::new(port, group.clone(), app.may_be_exposed));
        log::info!("started {} in {folder:?} with PORT={}", name(&group), port.number());
        let instance = Rc::new(Instance {
            id,
            group,
            folder,
            since: Cell::new(Timestamp::now()),
            failure: RefCell::default(),
            assets: RefCell::default(),
            signal: app.signal,
            phase: Cell::new(Phase::Starting),
            readiness: Readiness::start(lp, port.clone(), app.ready_path().cloned()),
            has_started: Latch::new(lp.callback_queue()),
            proxy: OnceCell::new(),
            health: OnceCell::new(),
            stopped: Latch::new(lp.callback_queue()),
            listener,
        });
        let (this, app) = (instance.clone(), options.clone());
        instance.readiness.ended.on_open(move |lp, address| {
            port.keep_secure_until(lp, &this.stopped);
            if let Err(why) = address.and_then(|address| this.become_ready(lp, address, &app)) {
                this.fail(lp, Fault::NeverReady, why, Exit::FAILURE);
            }
        });
        let this = instance.clone();
        instance.group.on_exit(move |lp, status| this.note_exit(lp, &status));
        Ok(instance)
    }

    pub fn must_be_ready_within(self: &Rc<Self>, lp: &mut Loop, timeout: Duration) {
        let this = self.clone();
        let hint = lp.set_timeout(HINT_AFTER, move |lp| {
            let hint = format!("still waiting for {this}: {}", this.readiness.diagnosis());
            (this.listener)(lp, News::Hint(hint));
        });
        let this = self.clone();
        let deadline = lp.set_timeout(timeout, move |lp| {
            let (millis, cause) = (timeout.as_millis(), this.readiness.diagnosis());
            let why =
                format!("{this} was not ready in {millis} ms (--restart-timeout-ms): {cause}");
            this.fail(lp, Fault::NeverReady, why, Exit::FAILURE);
        });
        self.has_started.on_open(move |lp, ()| {
            lp.clear_timeout(hint);
            lp.clear_timeout(deadline);
        });
    }

    fn become_ready(
        self: &Rc<Self>,
        lp: &mut Loop,
        address: SocketAddr,
        options: &Options,
    ) -> Result<(), String> {
        if self.phase.get() != Phase::Starting {
            return Ok(());
        }
        let proxy = proxy_to(address).map_err(|error| error.to_string())?;
        self.assets.replace(Assets::open(options, &self.folder)?);
        self.enter(lp, Phase::Ready);
        self.since.set(Timestamp::now());
        self.proxy.get_or_init(|| proxy.clone());
        self.tell(lp, Event::Ready(self.id));
        // After that, so that the check for the end of a probation never comes too early.
        let this = self.clone();
        let on_verdict = Box::new(move |lp: &mut Loop, verdict| this.note_verdict(lp, verdict));
        self.health.get_or_init(|| Health::start(lp, address, proxy, &options.app, on_verdict));
        Ok(())
    }

    /// `None` if it has never been ready.
    pub fn proxy(&self) -> Option<&Proxy> {
        self.proxy.get()
    }

    /// Phases only go forward. Says whether this one is new.
    fn enter(&self, lp: &mut Loop, phase: Phase) -> bool {
        self.readiness.cancel();
        self.has_started.open(());
        self.health.get().inspect(|health| health.stop(lp));
        self.phase.replace(phase.max(self.phase.get())) < phase
    }
}

/// Failing.
impl Instance {
    fn note_verdict(&self, lp: &mut Loop, verdict: Verdict) {
        match verdict {
            Verdict::Passed => {
                self.failure.take().inspect(|_| log::info!("{self} passes its check again"));
                self.tell(lp, Event::Passed(self.id));
            }
            Verdict::Late => self.tell(lp, Event::Late(self.id)),
            Verdict::Failed(fault, why) => {
                let why = format!("{self} fails its check: {why}");
                if self.failure.borrow().as_ref().is_none_or(|known| known.fault != fault) {
                    log::error!("{why}");
                }
                self.fail(lp, fault, why, Exit::FAILURE);
            }
        }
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

    fn fail(&self, lp: &mut Loop, fault: Fault, why: String, exit: Exit) {
        let is_stale = fault == Fault::NeverReady && self.phase.get() != Phase::Starting;
        if !is_stale && self.phase.get() <= Phase::Ready {
            let failure = Failure { fault, why, exit_code: exit.code() };
            self.failure.replace(Some(failure.clone()));
            self.tell(lp, Event::Failed(self.id, failure));
        }
    }

    fn tell(&self, lp: &mut Loop, event: Event) {
        (self.listener)(lp, News::Event(event));
    }
}

/// Stopping.
impl Instance {
    /// Lets its requests finish, and then stops it. Nobody waits for that, so it has a long time.
    pub fn retire(self: &Rc<Self>, lp: &mut Loop, config: &Config) {
        let (began, least) = (lp.now(), config.shutdown_timeout);
        let Some(proxy) = self.proxy() else { return self.stop(lp, least) };
        if !self.enter(lp, Phase::Retiring) {
            return;
        }
        log::info!("draining {self}");
        let (this, in_all) = (self.clone(), config.replaced_timeout);
        let deadline = lp.set_timeout(in_all, move |lp| {
            lp.report_cut(format_args!(
                "out of time (--replaced-timeout-ms): {this} still has requests"
            ));
            this.stop(lp, least);
        });
        self.stopped.on_open(move |lp, _| lp.clear_timeout(deadline));
        // One that has failed may well be deaf to the signal too.
        let in_all = if self.failure.borrow().is_some() { least } else { in_all };
        let this = self.clone();
        proxy.close(lp, move |lp| {
            lp.clear_timeout(deadline);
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
        let this = self.clone();
        self.group.stop_with(lp, self.signal, grace, move |lp, status| {
            let level = if status.is_ok() { log::Level::Info } else { log::Level::Error };
            log::log!(level, "stopped {this}: {}", status::describe(&status));
            this.stopped.open(status::after_our(this.signal, &status));
            this.tell(lp, Event::Gone(this.id));
        });
    }
}

fn name(group: &ProcessGroup) -> String {
    format!("the application (pid {})", group.pid())
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name(&self.group))
    }
}
