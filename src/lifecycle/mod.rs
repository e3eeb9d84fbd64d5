//! The ready-made process: a shutdown, wired to its settings, its signals and its supervisor.
//!
//! Its servers start in `serving`. What each signal does is in `signals`, what starts a shutdown is
//! in `triggers`, and its steps are in the `shutdown` module.

mod config;
mod critical;
mod features;
mod inherited;
mod pid_file;
#[cfg(feature = "restart")]
mod restart;
mod run;
mod serving;
mod settings;
mod signals;
mod status;
mod supervision;
mod systemd;
mod triggers;
mod watchdog;

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Instant;
use std::{fmt, io};

pub use config::Config;
pub use critical::CriticalSection;
use features::Features;
use inherited::Listeners;
pub use signals::ReloadHold;
use supervision::Supervision;
pub use triggers::ShutdownTrigger;

use crate::event_loop::{AbortSignal, Exit, Loop};
use crate::http::{Request, Responder};
use crate::shutdown::{
    Closing, Flush, ReadinessHold, Resource, Shutdown, ShutdownReason, Stage, Step,
};
use crate::sys::watchdog::Alarm;

/// Runs a process's shutdown, from the signal to the exit code. Clones are the same lifecycle.
///
/// On SIGTERM, SIGINT or SIGQUIT, all within [`Config::shutdown_timeout`]:
///
/// 1. [Readiness](Self::readiness) turns 503, and accepting goes on for [`Config::drain_delay`].
/// 2. The servers [close](crate::Server::close): new connections are refused, and every request is
///    finished. Then the [guards](Loop::guard) are waited for.
/// 3. The [resources](Self::on_close) close, last registered first.
/// 4. The loop runs empty, and [`Loop::run`] returns.
///
/// What does not finish in time is named in the log, and the exit code is 1. The same sequence
/// runs for the other [`ShutdownReason`]s. Only a [critical section](Self::critical_section) makes
/// it take longer.
///
/// SIGHUP starts it too, unless there is something to [reload](Self::on_reload) or the process runs
/// under `nohup`. SIGUSR1 logs what keeps the loop alive, and SIGUSR2 is for a
/// [hot restart](Self::enable_hot_restart). To use SIGQUIT, SIGHUP, SIGUSR1 or SIGUSR2 for something
/// else, call [`Loop::on_signal`] at any time, or install a handler before making the lifecycle.
///
/// Make it first thing in `main`, with [`run`](Self::run) or [`new`](Self::new): from then on a
/// signal waits for the loop instead of killing the process half-started.
#[derive(Clone)]
pub struct Lifecycle(Rc<Shared>);

/// One type for all, so that what takes them is compiled once.
type Callback = Box<dyn Fn(&mut Loop)>;

struct Shared {
    config: Config,
    shutdown: Shutdown,
    listeners: Listeners,
    supervision: Rc<Supervision>,
    #[allow(dead_code, reason = "a build may have none of them")]
    features: Features,
    /// The setting, or as many as there are descriptors for.
    max_connections: Cell<usize>,
    alarm: OnceCell<Alarm>,
    /// When the last Ctrl-C that counted came.
    last_ctrl_c: Cell<Option<Instant>>,
    sections: critical::Sections,
    reload_hooks: RefCell<Vec<signals::ReloadHook>>,
    reload_holds: Cell<usize>,
}

impl Lifecycle {
    /// Takes over the signals and fatal errors on `lp`.
    ///
    /// Under systemd it also takes the passed sockets, and sends `READY`, `STOPPING` and watchdog
    /// pings. It removes systemd's variables from the environment, so that no child process acts on
    /// them.
    ///
    /// # Errors
    /// If `config` fails its [check](Config::check) or its settings for TLS or proxies cannot be
    /// honoured, the signals cannot be registered, the [trace file](Config::trace_file) cannot be
    /// created, or a passed socket is not a listener.
    pub fn new(lp: &mut Loop, mut config: Config) -> io::Result<Lifecycle> {
        config.check()?;
        (config.drain_delay, config.shutdown_timeout) = config.delay_and_timeout();
        let lifecycle = Lifecycle(Rc::new(Shared {
            shutdown: Shutdown::new(lp, config.drain_delay, config.shutdown_timeout),
            supervision: Rc::new(Supervision::take_from_env(&config)),
            listeners: Listeners::take_from_systemd(lp)?,
            features: Features::new(&config)?,
            max_connections: Cell::new(config.limits.max_connections),
            alarm: OnceCell::new(),
            last_ctrl_c: Cell::new(None),
            sections: Default::default(),
            reload_hooks: RefCell::default(),
            reload_holds: Cell::new(0),
            config,
        }));
        lifecycle.listen_for_triggers(lp)?;
        lifecycle.start_features(lp)?;
        lifecycle.0.supervision.follow(lp, lifecycle.shutdown());
        // After the first poll, where a signal that came during start-up shows.
        lp.set_immediate(lifecycle.callback(Lifecycle::finish_starting));
        Ok(lifecycle)
    }

    /// The settings that it was made with, and the defaults that it took for Kubernetes.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Gives up on starting: logs `error`, sets the exit code to 1, and closes what was opened.
    ///
    /// Called before [`Loop::run`], it runs the loop itself until the resources are closed, so that
    /// `main` can return straight afterwards.
    pub fn abandon_start(&self, lp: &mut Loop, error: impl fmt::Display) {
        self.fail_start(lp, &error);
    }

    fn fail_start(&self, lp: &mut Loop, error: &dyn fmt::Display) {
        log::error!("{error}");
        lp.set_exit_code(Exit::FAILURE);
        self.shutdown().leave_at_once();
        self.begin(lp, ShutdownReason::FailedStart);
        if !lp.is_running() {
            if let Err(error) = lp.run() {
                log::error!("cannot close what was opened: {error}");
            }
            // In case `main` goes on to run the loop all the same.
            lp.stop();
        }
    }

    /// Starts the shutdown, as SIGTERM does. It changes nothing if one has begun.
    pub fn shut_down(&self, lp: &mut Loop) {
        // Outside the caller's domain: the shutdown is not the work of a request that asks for it.
        lp.protect(|lp| self.begin(lp, ShutdownReason::Requested));
    }

    /// Why the shutdown began, or `None` if it has not.
    pub fn shutdown_reason(&self) -> Option<ShutdownReason> {
        self.shutdown().reason()
    }

    /// Calls `callback` when the shutdown begins. This is the time to stop taking new jobs.
    pub fn on_shutdown(&self, callback: impl FnOnce(&mut Loop, ShutdownReason) + 'static) {
        let lifecycle = self.clone();
        self.shutdown_signal().on_abort(move |lp, _| {
            callback(lp, lifecycle.shutdown_reason().unwrap_or(ShutdownReason::Requested));
        });
    }

    /// Calls `callback` when the drain delay is over and the servers close. This is the time to
    /// wind up endless work; hold a [`Guard`](crate::Guard) until it is done.
    pub fn on_drain(&self, callback: impl FnOnce(&mut Loop) + 'static) {
        self.drain_signal().on_abort(|lp, _| callback(lp));
    }

    /// Calls `callback` with the words for each thing that goes wrong in the shutdown, such as a
    /// forced exit or a resource that hangs, unless no time is left to act on it.
    pub fn on_shutdown_failure(&self, callback: impl Fn(&mut Loop, &str) + 'static) {
        self.shutdown().add_hook(move |lp, step| match step {
            Step::Failed { what, time_left } if !time_left.is_zero() => callback(lp, what),
            _ => {}
        });
    }

    /// Fires with [`on_shutdown`](Self::on_shutdown), for work that may end first and remove its
    /// listener.
    pub fn shutdown_signal(&self) -> AbortSignal {
        self.shutdown().begun_signal()
    }

    /// Fires with [`on_drain`](Self::on_drain), likewise.
    pub fn drain_signal(&self) -> AbortSignal {
        self.shutdown().drain_signal()
    }

    /// A handler for `/readyz`: 200 `ready`, 503 `draining` once the shutdown has begun, or 503
    /// with the reason while readiness is [held back](Self::hold_readiness).
    pub fn readiness(&self) -> impl FnMut(&mut Loop, &Request, Responder) + use<> {
        let shutdown = self.shutdown().clone();
        move |_, _, res| shutdown.answer_readiness(res)
    }

    /// Whether no shutdown has begun and nothing holds readiness back. A
    /// [handover](ShutdownReason::Handover) does not count, as the address goes on being served.
    pub fn is_ready(&self) -> bool {
        self.shutdown().is_ready()
    }

    /// Reports not ready until the hold is dropped: while a cache warms up, say. Requests that
    /// come anyway are still served. A hold taken during start-up also delays systemd's `READY`,
    /// and the handover of a [hot restart](Self::enable_hot_restart).
    pub fn hold_readiness(&self, why: impl Into<Cow<'static, str>>) -> ReadinessHold {
        self.shutdown().hold_readiness(why.into())
    }

    /// Registers a resource to close once no request or guarded work can still need it.
    ///
    /// Resources close one at a time, last registered first, so register each as you open it.
    /// Each may take half the time that is left, and the very last all of it. One that fails or
    /// hangs is logged by `label` and makes the exit code 1, and the rest still close.
    pub fn on_close(
        &self,
        label: impl Into<Cow<'static, str>>,
        close: impl FnOnce(&mut Loop, Closing) + 'static,
    ) {
        self.shutdown().add_resource(Resource { label: label.into(), close: Box::new(close) });
    }

    /// Registers a queue that the shutdown itself may add to, such as one of error reports.
    ///
    /// After all resources have closed, `flush` is called whenever `is_needed` says so, and may take
    /// all the time that is left. It is logged, and can fail, as a [resource](Self::on_close) is.
    pub fn on_last_flush(
        &self,
        label: impl Into<Cow<'static, str>>,
        is_needed: impl Fn() -> bool + 'static,
        flush: impl Fn(&mut Loop, Closing) + 'static,
    ) {
        let (is_needed, run) = (Rc::new(is_needed), Rc::new(flush));
        self.shutdown().add_flush(Flush { label: label.into(), is_needed, run });
    }

    fn shutdown(&self) -> &Shutdown {
        &self.0.shutdown
    }

    /// One of our methods as a callback.
    fn callback(&self, method: fn(&Lifecycle, &mut Loop)) -> Callback {
        let lifecycle = self.clone();
        Box::new(move |lp| method(&lifecycle, lp))
    }

    fn finish_starting(&self, lp: &mut Loop) {
        if self.shutdown().stage() != Stage::Starting {
            return;
        }
        // Only now is it known whether the drain must leave time for resources.
        let drain_share =
            self.config().shutdown_timeout - self.shutdown().time_kept_for_resources();
        let checked = config::check_drain_delay(self.config().drain_delay, drain_share);
        if let Err(error) = checked.and(self.check_certificate_is_used(lp)) {
            self.abandon_start(lp, error);
            return lp.set_exit_code(Exit::USAGE);
        }
        if let Err(error) = self.0.supervision.write_pid_file() {
            return self.abandon_start(lp, error);
        }
        for warning in self.config().warnings(drain_share) {
            log::warn!("{warning}");
        }
        self.warn_of_fewer_connections();
        settings::warn_of_ignored_variables();
        self.shutdown().start_serving(lp);
    }
}

impl fmt::Debug for Lifecycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lifecycle").field("stage", &self.shutdown().stage()).finish_non_exhaustive()
    }
}
