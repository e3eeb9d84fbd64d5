//! Telling whoever runs this process how it is doing, through systemd's socket and the pid file.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;
use std::{env, io};

use super::Config;
use super::pid_file::PidFile;
use super::systemd::Notifier;
use crate::shutdown::{Shutdown, Stage, Step};
use crate::{Loop, Signal, sys};

/// Where a predecessor describes what it hands over.
pub(super) const OFFER_VARIABLE: &str = "LASTCALL_HANDOVER";

/// We ask systemd for this much past our deadline: the watchdog's second, and one to spare.
const PAST_THE_DEADLINE: Duration = Duration::from_secs(2);

/// Only one process at a time speaks for the service, in `PID_FILE` and to systemd.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Started by a hot restart that has yet to be confirmed.
    Candidate,
    Main,
    /// It has handed over, and is draining.
    #[cfg(feature = "restart")]
    Retired,
}

pub(super) struct Supervision {
    pub role: Cell<Role>,
    pub notifier: Option<Notifier>,
    pid_path: Option<PathBuf>,
    pub pid_file: Cell<Option<PidFile>>,
    /// The successor's pid, for as long as a stop signal that we get is meant for the service.
    pub forwards_to: Cell<Option<u32>>,
}

impl Supervision {
    pub fn take_from_env(config: &Config) -> Supervision {
        // Known from the first, since a successor that fails early must not say `STOPPING`.
        let role = env::var_os(OFFER_VARIABLE).map_or(Role::Main, |_| Role::Candidate);
        Supervision {
            role: Cell::new(role),
            notifier: Notifier::take_from_env(),
            pid_path: config.pid_file.clone(),
            pid_file: Cell::new(None),
            forwards_to: Cell::new(None),
        }
    }

    pub fn follow(self: &Rc<Self>, lp: &mut Loop, shutdown: &Shutdown) {
        let supervision = self.clone();
        shutdown.add_hook(move |_, step| match step {
            Step::Begun => supervision.restart_timeout("STOPPING=1"),
            Step::ResourcesClosed => supervision.pid_file.set(None),
            _ => {}
        });
        let Some(notifier) = &self.notifier else { return };
        let (supervision, ready) = (self.clone(), shutdown.clone());
        shutdown.on_ready(move |_| supervision.announce_readiness(&ready));
        // From the loop, so that the pings stop when it is blocked.
        if let Some(interval) = notifier.ping_interval() {
            let supervision = self.clone();
            let timer =
                lp.set_interval(interval, move |_, _| supervision.restart_timeout("WATCHDOG=1"));
            lp.set_label(timer, "the pings for systemd's watchdog");
            lp.unref(timer);
        }
    }

    pub fn notify(&self, message: &str) {
        if let (Some(notifier), Role::Main) = (&self.notifier, self.role.get()) {
            notifier.send(message);
        }
    }

    /// `time_left` is until the deadline that critical sections need, if there are any.
    pub fn ask_for_time(&self, time_left: Option<Duration>) {
        if let Some(notifier) = &self.notifier {
            notifier.set_time_needed(time_left.map(|left| left + PAST_THE_DEADLINE));
            self.repeat_time_request();
        }
    }

    /// Sends a message at which systemd starts a timeout afresh, and so forgets what we asked for.
    fn restart_timeout(&self, message: &str) {
        self.notify(message);
        self.repeat_time_request();
    }

    fn repeat_time_request(&self) {
        if let Some(message) = self.notifier.as_ref().and_then(Notifier::time_request) {
            self.notify(&message);
        }
    }

    pub fn announce_readiness(&self, shutdown: &Shutdown) {
        if shutdown.stage() == Stage::Serving && shutdown.was_ever_ready() {
            self.notify("READY=1");
        }
    }

    /// [`announce_readiness`](Self::announce_readiness) ends it.
    pub fn announce_reload(&self, shutdown: &Shutdown) {
        if shutdown.was_ever_ready() {
            self.notify(&format!("RELOADING=1\nMONOTONIC_USEC={}", sys::monotonic_nanos() / 1000));
        }
    }

    pub fn write_pid_file(&self) -> io::Result<()> {
        if let (Some(path), Role::Main) = (&self.pid_path, self.role.get()) {
            self.pid_file.set(Some(PidFile::write(path)?));
        }
        Ok(())
    }

    /// As SIGTERM, which changes nothing if the successor has had the same Ctrl-C.
    pub fn forward_stop(&self, signal: Signal) {
        let Some(successor) = self.forwards_to.take() else { return };
        log::info!("{signal} came with the handover: stopping pid {successor} too");
        if let Err(error) = sys::terminate(successor) {
            log::warn!("cannot stop pid {successor}: {error}");
        }
    }
}
