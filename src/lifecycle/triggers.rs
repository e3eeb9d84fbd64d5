//! What starts a shutdown, and what hurries one.

use std::time::{Duration, Instant};
use std::{fmt, io};

use super::Lifecycle;
use super::sequence::Stage;
use crate::sys::watchdog::Alarm;
use crate::{Loop, Sender, Signal};

/// A wrapper such as `npm start` passes on a Ctrl-C that the terminal has also sent us.
pub(super) const SAME_CTRL_C: Duration = Duration::from_millis(500);

/// Why a shutdown began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ShutdownReason {
    /// SIGTERM or SIGINT.
    Signal(Signal),
    /// [`Lifecycle::shut_down`] or a [`ShutdownTrigger`].
    Requested,
    /// A panic, or [`Loop::fatal`]. There is no drain delay, and [`Config::fatal_timeout`] applies.
    ///
    /// [`Config::fatal_timeout`]: crate::Config::fatal_timeout
    Fatal,
    /// [`Lifecycle::abandon_start`].
    FailedStart,
    /// The loop ran out of work by itself. The resources are still closed.
    OutOfWork,
    /// A [hot restart](Lifecycle::enable_hot_restart) has passed the listeners to a successor.
    /// Readiness stays 200, and there is no drain delay.
    Handover,
}

impl ShutdownReason {
    pub(super) fn waits_for_balancers(self) -> bool {
        matches!(self, ShutdownReason::Signal(_) | ShutdownReason::Requested)
    }
}

impl fmt::Display for ShutdownReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ShutdownReason::Signal(signal) => signal.fmt(f),
            ShutdownReason::Requested => f.write_str("asked to stop"),
            ShutdownReason::Fatal => f.write_str("fatal error"),
            ShutdownReason::FailedStart => f.write_str("failed start"),
            ShutdownReason::OutOfWork => f.write_str("out of work"),
            ShutdownReason::Handover => f.write_str("handover"),
        }
    }
}

/// Starts a shutdown from another thread. See [`Lifecycle::trigger`].
#[derive(Clone, Debug)]
pub struct ShutdownTrigger {
    sender: Sender<()>,
    alarm: Option<Alarm>,
    budget: Duration,
}

impl ShutdownTrigger {
    /// Asks for the shutdown, and returns without waiting for it. The deadline holds even if the
    /// loop is blocked, as this arms the [watchdog](crate::Config::watchdog).
    pub fn shut_down(&self) {
        if let Some(alarm) = &self.alarm {
            alarm.arm(self.budget);
        }
        // A full channel has the request already, and a closed one has no loop to stop.
        let _ = self.sender.try_send(());
    }
}

impl Lifecycle {
    /// A way for other threads to start the shutdown. It does not keep the loop alive.
    pub fn trigger(&self, lp: &mut Loop) -> io::Result<ShutdownTrigger> {
        let shut_down = self.step(Lifecycle::shut_down);
        let (sender, channel) = lp.channel(1, move |lp, ()| shut_down(lp))?;
        lp.unref(channel);
        let budget = self.config().time_to_shut_down(ShutdownReason::Requested);
        Ok(ShutdownTrigger { sender, alarm: lp.alarm().cloned(), budget })
    }

    pub(super) fn listen_for_triggers(&self, lp: &mut Loop) -> io::Result<()> {
        let term = lp.on_signal(
            Signal::TERM,
            self.step(|lifecycle, lp| lifecycle.begin(lp, ShutdownReason::Signal(Signal::TERM))),
        )?;
        let (lifecycle, mut last) = (self.clone(), None);
        let int = lp.on_signal(Signal::INT, move |lp| lifecycle.interrupted(lp, &mut last))?;
        for listener in [term, int] {
            lp.set_label(listener, "signal listeners");
        }
        let fail_fast = self.step(Lifecycle::fail_fast);
        lp.on_fatal(move |lp, _| fail_fast(lp));
        lp.on_before_exit(
            self.step(|lifecycle, lp| lifecycle.begin(lp, ShutdownReason::OutOfWork)),
        );
        // Last, so that no signal arms the watchdog without the loop hearing of it too.
        self.start_watchdog(lp)
    }

    /// `last` is when the last Ctrl-C that counted came.
    fn interrupted(&self, lp: &mut Loop, last: &mut Option<Instant>) {
        // A busy loop may hear two close together that the watchdog knows were far apart.
        if last.is_some_and(|last| lp.now() - last <= SAME_CTRL_C) && !self.is_watchdog_ahead(lp) {
            return;
        }
        if last.replace(lp.now()).is_none() {
            return self.begin(lp, ShutdownReason::Signal(Signal::INT));
        }
        self.mark_forced(lp, format_args!("a second SIGINT"));
        let for_resources = match self.stage() < Stage::ClosingResources {
            true => self.time_kept_for_resources(),
            false => Duration::ZERO,
        };
        // The deadline moves first, so that each resource's bound is a share of the real time left.
        self.hurry(lp, for_resources);
        self.force(lp);
    }

    fn fail_fast(&self, lp: &mut Loop) {
        self.begin(lp, ShutdownReason::Fatal);
        self.hurry(lp, self.config().time_to_shut_down(ShutdownReason::Fatal));
    }
}
