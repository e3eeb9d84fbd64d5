//! The shutdown sequence, ready-made from the loop's and the server's primitives.
//!
//! This file has what the application calls. The steps themselves are in `sequence`.

mod config;
mod deadline;
mod descriptors;
mod pid_file;
mod progress;
mod readiness;
mod reporting;
mod resources;
mod restart;
mod run;
mod sequence;
mod settings;
mod supervision;
mod systemd;
mod triggers;
mod watchdog;

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{fmt, io};

pub use config::Config;
pub use readiness::ReadinessHold;
pub use resources::Closing;
use sequence::Stage;
pub use settings::Setting;
use supervision::Supervision;
pub use triggers::{ShutdownReason, ShutdownTrigger};

use crate::overload::Shedder;
use crate::report::Reporter;
use crate::trace::{Event, Named};
use crate::{AbortController, AbortSignal, Exit, Handler, Loop, Server, Timer};

/// Runs a process's shutdown, from the signal to the exit code. Clones are the same lifecycle.
///
/// On SIGTERM or SIGINT, all within [`Config::shutdown_timeout`]:
///
/// 1. [Readiness](Self::readiness) turns 503, and accepting goes on for [`Config::drain_delay`].
/// 2. The servers [close](Server::close): new connections are refused, and every request is
///    finished. Then the [guards](Loop::guard) are waited for.
/// 3. The [resources](Self::on_close) close, last registered first.
/// 4. The loop runs empty, and [`Loop::run`] returns.
///
/// What does not finish in time is named in the log, and the exit code is 1. The same sequence
/// runs for the other [`ShutdownReason`]s.
///
/// Make it first thing in `main`, with [`run`](Self::run) or [`new`](Self::new): from then on a
/// signal waits for the loop instead of killing the process half-started.
#[derive(Clone)]
pub struct Lifecycle(Rc<Shared>);

/// No cell is borrowed while application code runs.
struct Shared {
    config: Config,
    shedder: Option<Shedder>,
    reporter: OnceCell<Reporter>,
    supervision: Supervision,
    stage: Cell<Stage>,
    reason: Cell<Option<ShutdownReason>>,
    /// How long the shutdown was last given, and when it must have ended.
    budget: Cell<Duration>,
    deadline: Cell<Instant>,
    /// After a fatal error or a forced exit, leftover handles are not waited for.
    leaves_at_once: Cell<bool>,
    is_forced: Cell<bool>,
    was_ever_ready: Cell<bool>,
    readiness_holds: RefCell<Vec<Cow<'static, str>>>,
    servers: RefCell<Vec<Server>>,
    servers_draining: Cell<usize>,
    resources: RefCell<Vec<resources::Resource>>,
    resource_closing: RefCell<Option<Rc<resources::Attempt>>>,
    /// Ends the drain delay.
    delay_timer: Cell<Option<Timer>>,
    /// Bounds the present stage.
    bound_timer: Cell<Option<Timer>>,
    shutting_down: AbortController,
    draining: AbortController,
}

impl Lifecycle {
    /// Takes over SIGTERM, SIGINT and fatal errors on `lp`.
    ///
    /// Under systemd it also takes the passed sockets, and sends `READY`, `STOPPING` and watchdog
    /// pings. It removes systemd's variables from the environment, so that no child process acts on
    /// them: call it before starting any thread.
    ///
    /// # Errors
    /// If `config` fails its [check](Config::check), the signals cannot be registered, the
    /// [trace file](Config::trace_file) cannot be created, or a passed socket is not a listener.
    pub fn new(lp: &mut Loop, config: Config) -> io::Result<Lifecycle> {
        config.check()?;
        let lifecycle = Lifecycle(Rc::new(Shared {
            budget: Cell::new(config.shutdown_timeout),
            shedder: config.shed_delay.map(Shedder::new),
            reporter: OnceCell::new(),
            supervision: Supervision::take_from_env(lp)?,
            config,
            stage: Cell::new(Stage::Starting),
            reason: Cell::new(None),
            deadline: Cell::new(lp.now()),
            leaves_at_once: Cell::new(false),
            is_forced: Cell::new(false),
            was_ever_ready: Cell::new(false),
            readiness_holds: RefCell::default(),
            servers: RefCell::default(),
            servers_draining: Cell::new(0),
            resources: RefCell::default(),
            resource_closing: RefCell::default(),
            delay_timer: Cell::new(None),
            bound_timer: Cell::new(None),
            shutting_down: AbortController::new(lp),
            draining: AbortController::new(lp),
        }));
        lifecycle.listen_for_triggers(lp)?;
        if let Some(path) = &lifecycle.config().trace_file {
            lp.trace_to_file(path)?;
        }
        lifecycle.start_reporter(lp);
        lifecycle.start_notifying(lp);
        // After the first poll, where a signal that came during start-up shows.
        lp.set_immediate(lifecycle.step(Lifecycle::finish_starting));
        Ok(lifecycle)
    }

    /// The settings that it was made with.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// What [`serve`](Self::serve) sheds load with, if [`Config::shed_delay`] is set.
    pub fn shedder(&self) -> Option<&Shedder> {
        self.0.shedder.as_ref()
    }

    /// Serves `handler` on [`Config::listen`] with [`Config::limits`]. Sockets from systemd take
    /// the place of those addresses. For another address, [`bind`](Self::bind) it, start a
    /// [`Server`] and [`manage`](Self::manage) that.
    ///
    /// It raises the process's soft limit on descriptors to fit the connections allowed, or warns.
    ///
    /// # Errors
    /// If an address cannot be bound. It has then done [`abandon_start`](Self::abandon_start), so
    /// returning the error from `main` leaves no resource open.
    pub fn serve(&self, lp: &mut Loop, handler: impl Handler) -> io::Result<Server> {
        let limits = &self.config().limits;
        let server = self
            .main_listeners()
            .and_then(|listeners| match self.shedder() {
                Some(it) => Server::start(lp, listeners, limits.clone(), it.around(handler)),
                None => Server::start(lp, listeners, limits.clone(), handler),
            })
            .inspect_err(|error| self.abandon_start(lp, error))?;
        descriptors::make_room_for(limits.max_connections);
        self.manage(lp, server);
        Ok(server)
    }

    /// Makes `server` part of the shutdown. If that has begun, the server catches up with it, so
    /// after the drain it is closed at once.
    pub fn manage(&self, lp: &mut Loop, server: Server) {
        self.0.servers.borrow_mut().push(server);
        match self.stage() {
            Stage::Starting => {}
            Stage::Serving => progress::log_listening(lp, server),
            Stage::NotReady => server.disable_keep_alive(lp),
            Stage::Draining => self.close_server(lp, server),
            Stage::Forcing | Stage::ClosingResources | Stage::RunningEmpty => lp.destroy(server),
        }
    }

    /// Gives up on starting: logs `error`, sets the exit code to 1, and closes what was opened.
    ///
    /// Called before [`Loop::run`], it runs the loop itself until the resources are closed, so that
    /// `main` can return straight afterwards.
    pub fn abandon_start(&self, lp: &mut Loop, error: impl fmt::Display) {
        log::error!("{error}");
        lp.set_exit_code(Exit::FAILURE);
        self.0.leaves_at_once.set(true);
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
        self.begin(lp, ShutdownReason::Requested);
    }

    /// Why the shutdown began, or `None` if it has not.
    pub fn shutdown_reason(&self) -> Option<ShutdownReason> {
        self.0.reason.get()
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

    /// Fires with [`on_shutdown`](Self::on_shutdown), for work that may end first and remove its
    /// listener.
    pub fn shutdown_signal(&self) -> AbortSignal {
        self.0.shutting_down.signal()
    }

    /// Fires with [`on_drain`](Self::on_drain), likewise.
    pub fn drain_signal(&self) -> AbortSignal {
        self.0.draining.signal()
    }

    fn stage(&self) -> Stage {
        self.0.stage.get()
    }

    #[inline(never)]
    fn set_stage(&self, lp: &Loop, stage: Stage) {
        if self.0.stage.replace(stage) != stage {
            lp.record(Event::Step(&Named(&stage)));
        }
    }

    fn servers(&self) -> Vec<Server> {
        self.0.servers.borrow().clone()
    }

    /// One of our methods as a callback.
    fn step(&self, step: fn(&Lifecycle, &mut Loop)) -> impl Fn(&mut Loop) + use<> {
        let lifecycle = self.clone();
        move |lp| step(&lifecycle, lp)
    }

    fn finish_starting(&self, lp: &mut Loop) {
        if self.stage() != Stage::Starting {
            return;
        }
        // Only now is it known whether the drain must leave time for resources.
        let drain_share = self.config().shutdown_timeout - self.time_kept_for_resources();
        if let Err(error) = self.config().check_drain_delay(drain_share) {
            self.abandon_start(lp, error);
            return lp.set_exit_code(Exit::USAGE);
        }
        if let Err(error) = self.write_pid_file() {
            return self.abandon_start(lp, error);
        }
        for warning in self.config().warnings(drain_share) {
            log::warn!("{warning}");
        }
        self.set_stage(lp, Stage::Serving);
        self.note_readiness();
        for server in self.servers() {
            progress::log_listening(lp, server);
        }
    }
}

impl fmt::Debug for Lifecycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lifecycle").field("stage", &self.stage()).finish_non_exhaustive()
    }
}
