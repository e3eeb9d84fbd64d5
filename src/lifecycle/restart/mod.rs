//! Hot restart: a new process takes over the very same listening sockets, so no client is refused.
//!
//! Each process plays both parts in its time: `incoming` at its start, and `outgoing` at its end.

mod incoming;
mod launch;
mod outgoing;
mod predecessors;
mod protocol;

use std::cell::RefCell;
use std::rc::Rc;
use std::{io, process};

use launch::Launch;
use outgoing::Attempt;
use predecessors::Predecessors;
use protocol::{Channel, GROUP_VARIABLE};

use super::supervision::Role;
use super::{Callback, Lifecycle};
use crate::shutdown::Step;
use crate::sys::inherit::take_variable;
use crate::{Loop, Signal};

impl Lifecycle {
    /// Makes SIGUSR2 replace this process with the executable that is then on disk, and lets this
    /// process be such a replacement. Call it first, before any child process starts. It needs the
    /// feature `restart`.
    ///
    /// The successor gets the same arguments, environment and first working directory, and the
    /// listeners of [`serve`](Self::serve) and [`bind`](Self::bind). Once it is
    /// [ready](Self::is_ready) it starts to accept, and this process drains with
    /// [`ShutdownReason::Handover`], for up to [`Config::replaced_timeout`]. If the successor fails,
    /// or takes longer than [`Config::restart_timeout`], this process kills it and all that it
    /// started, logs why, and keeps serving.
    ///
    /// # Errors
    /// If it is called twice or after a listener was bound, or what a predecessor passed in is
    /// unusable.
    ///
    /// [`ShutdownReason::Handover`]: crate::ShutdownReason::Handover
    /// [`Config::replaced_timeout`]: crate::Config::replaced_timeout
    /// [`Config::restart_timeout`]: crate::Config::restart_timeout
    pub fn enable_hot_restart(&self, lp: &mut Loop) -> io::Result<()> {
        if !self.0.listeners.claimed().is_empty() || self.0.features.can_restart.replace(true) {
            return Err(io::Error::other("call enable_hot_restart once, before serve and bind"));
        }
        let restart = Rc::new(Restart {
            lifecycle: self.clone(),
            launch: Launch::of_this_process(),
            service_group: take_variable(GROUP_VARIABLE).and_then(|it| it.to_str()?.parse().ok()),
            offer_channel: RefCell::default(),
            attempt: RefCell::default(),
            predecessors: Predecessors::default(),
            lifeline: RefCell::default(),
        });
        // Weak, as it holds the lifecycle that holds this hook.
        let weak = Rc::downgrade(&restart);
        self.shutdown().add_hook(move |lp, step| match (step, weak.upgrade()) {
            (Step::Begun, Some(restart)) => restart.settle(lp),
            // The long bound is for work, and not for a hung resource or a forgotten timer.
            (Step::DrainEnded, Some(restart)) => restart.lifecycle.restore_usual_deadline(lp),
            _ => {}
        });
        self.listen_unless_it_stops(lp, Signal::USR2, restart.callback(Restart::requested))?;
        restart.take_offer(lp)
    }
}

struct Restart {
    lifecycle: Lifecycle,
    launch: io::Result<Launch>,
    /// The process group of our predecessor.
    service_group: Option<i32>,
    /// To the process that started this one, until its verdict.
    offer_channel: RefCell<Option<Channel>>,
    /// Until the successor has taken over or been reaped.
    attempt: RefCell<Option<Rc<Attempt>>>,
    predecessors: Predecessors,
    /// Our end of our own, from the start of an attempt until that fails or this process exits.
    lifeline: RefCell<Option<Channel>>,
}

impl Restart {
    /// One of our methods as a callback.
    fn callback(self: &Rc<Self>, method: fn(&Rc<Restart>, &mut Loop)) -> Callback {
        let restart = self.clone();
        Box::new(move |lp| method(&restart, lp))
    }

    fn requested(self: &Rc<Self>, lp: &mut Loop) {
        self.hear_verdict(lp);
        let sections = &self.lifecycle.0.sections;
        match self.why_not_now() {
            Some(reason) => log::warn!("SIGUSR2: not restarting: {reason}"),
            // A successor would know nothing of that work, and might begin it again.
            None if sections.any_open() => {
                log::info!("SIGUSR2: the restart waits for a critical section to end");
                sections.on_none_open.set(Some(self.callback(Restart::requested)));
            }
            None if self.predecessors.is_full() => self.predecessors.make_room(),
            None => self.begin_attempt(lp),
        }
    }

    fn why_not_now(&self) -> Option<&'static str> {
        let lifecycle = &self.lifecycle;
        let is_main = lifecycle.0.supervision.role.get() == Role::Main;
        if process::id() == 1 {
            Some("this process is PID 1, so its container would end with it")
        } else if lifecycle.shutdown_reason().is_some() {
            Some("this process is shutting down")
        } else if self.attempt.borrow().is_some() {
            Some("a restart is already under way")
        } else if !is_main || !lifecycle.shutdown().was_ever_ready() {
            Some("this process is still starting")
        } else {
            None
        }
    }

    /// A shutdown is beginning, perhaps in mid-restart, and must know whose the listeners are.
    fn settle(self: &Rc<Self>, lp: &mut Loop) {
        self.withdraw(lp);
        self.call_off("this process is shutting down");
        match self.lifecycle.0.supervision.role.get() {
            Role::Main => self.predecessors.stop(lp),
            Role::Candidate | Role::Retired => self.predecessors.let_go(lp),
        }
    }
}
