//! Dealing with whoever runs this process: the listeners that it passes in, and what it is told.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Weak};
use std::{env, io};

use super::Lifecycle;
use super::pid_file::PidFile;
use super::restart::OFFER_VARIABLE;
use super::sequence::Stage;
use super::systemd::{self, Notifier};
use crate::http::{Endpoint, Origin};
use crate::{AbortController, Listener, Loop};

/// Only one process at a time speaks for the service, in `PID_FILE` and to systemd.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Started by a hot restart that has yet to be confirmed.
    Candidate,
    Main,
    /// It has handed over, and is draining.
    Retired,
}

type Hook = Box<dyn FnOnce(&mut Loop)>;

pub(super) struct Supervision {
    pub role: Cell<Role>,
    pub notifier: Option<Notifier>,
    pub pid_file: Cell<Option<PidFile>>,
    /// Inherited, and not yet asked for.
    pub unclaimed: RefCell<Vec<Listener>>,
    /// What [`Lifecycle::bind`] has given out, in order.
    claimed: RefCell<Vec<Weak<Endpoint>>>,
    /// Fires when the process is first ready.
    pub ready: AbortController,
    /// Settles a hot restart, since the shutdown must know whose the listeners are.
    pub before_shutdown: Cell<Option<Hook>>,
}

impl Supervision {
    pub fn take_from_env(lp: &Loop) -> io::Result<Supervision> {
        // Known from the first, since a successor that fails early must not say `STOPPING`.
        let role = env::var_os(OFFER_VARIABLE).map_or(Role::Main, |_| Role::Candidate);
        Ok(Supervision {
            role: Cell::new(role),
            notifier: Notifier::take_from_env(),
            pid_file: Cell::new(None),
            unclaimed: RefCell::new(systemd::take_listeners()?),
            claimed: RefCell::default(),
            ready: AbortController::new(lp),
            before_shutdown: Cell::new(None),
        })
    }

    pub fn notify(&self, message: &str) {
        if let (Some(notifier), Role::Main) = (&self.notifier, self.role.get()) {
            notifier.send(message);
        }
    }

    /// Those that are still open.
    pub fn listeners(&self) -> Vec<Arc<Endpoint>> {
        self.claimed.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    fn note_claimed(&self, listeners: &[Listener]) {
        for listener in listeners {
            self.claimed.borrow_mut().push(Arc::downgrade(&listener.0));
        }
    }
}

impl Lifecycle {
    /// Like [`Listener::bind`], for a further server to [`manage`](Self::manage). Where systemd or
    /// a predecessor has passed in a listener for an address, it takes that one, and a
    /// [hot restart](Self::enable_hot_restart) passes them all on.
    ///
    /// Call it before [`serve`](Self::serve), which takes all of systemd's that are left.
    ///
    /// # Errors
    /// The error names the address that failed.
    pub fn bind(&self, addresses: &str) -> io::Result<Vec<Listener>> {
        let supervision = self.supervision();
        Listener::claim_or_bind(addresses, &mut supervision.unclaimed.borrow_mut())
            .inspect(|listeners| supervision.note_claimed(listeners))
    }

    /// A supervisor's sockets take the place of the configured addresses.
    pub(super) fn main_listeners(&self) -> io::Result<Vec<Listener>> {
        let supervision = self.supervision();
        let mut passed = Vec::new();
        for listener in supervision.unclaimed.take() {
            match listener.0.origin {
                Origin::Supervisor => passed.push(listener),
                Origin::Bound(_) => supervision.unclaimed.borrow_mut().push(listener),
            }
        }
        supervision.note_claimed(&passed);
        if passed.is_empty() { self.bind(&self.config().listen) } else { Ok(passed) }
    }

    pub(super) fn supervision(&self) -> &Supervision {
        &self.0.supervision
    }

    pub(super) fn start_notifying(&self, lp: &mut Loop) {
        let Some(notifier) = &self.supervision().notifier else { return };
        let announce = self.step(|lifecycle, _| lifecycle.announce_readiness());
        self.supervision().ready.signal().on_abort(move |lp, _| announce(lp));
        // From the loop, so that the pings stop when it is blocked.
        if let Some(interval) = notifier.ping_interval() {
            let ping = self.step(|lifecycle, _| lifecycle.supervision().notify("WATCHDOG=1"));
            let timer = lp.set_interval(interval, move |lp, _| ping(lp));
            lp.set_label(timer, "the pings for systemd's watchdog");
            lp.unref(timer);
        }
    }

    pub(super) fn announce_readiness(&self) {
        if self.stage() == Stage::Serving && self.0.was_ever_ready.get() {
            self.supervision().notify("READY=1");
        }
    }

    pub(super) fn write_pid_file(&self) -> io::Result<()> {
        if let (Some(path), Role::Main) = (&self.config().pid_file, self.supervision().role.get()) {
            self.supervision().pid_file.set(Some(PidFile::write(path)?));
        }
        Ok(())
    }

    pub(super) fn announce_shutdown(&self, lp: &mut Loop) {
        if let Some(settle_restart) = self.supervision().before_shutdown.take() {
            settle_restart(lp);
        }
        self.supervision().notify("STOPPING=1");
    }

    pub(super) fn remove_pid_file(&self) {
        self.supervision().pid_file.set(None);
    }
}
