//! What starts a shutdown, and what hurries one.

use std::io;
use std::time::Duration;

use super::Lifecycle;
use super::watchdog::{self, SAME_CTRL_C};
use crate::event_loop::{Loop, Sender, Signal};
use crate::shutdown::{Deadline, ShutdownReason, Stage};
use crate::sys::watchdog::Alarm;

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
        let shut_down = self.callback(Lifecycle::shut_down);
        let (sender, channel) = lp.channel(1, move |lp, ()| shut_down(lp))?;
        lp.unref(channel);
        let budget = self.config().time_to_shut_down(ShutdownReason::Requested);
        Ok(ShutdownTrigger { sender, alarm: self.0.alarm.get().cloned(), budget })
    }

    pub(super) fn listen_for_triggers(&self, lp: &mut Loop) -> io::Result<()> {
        self.listen_for_signals(lp)?;
        let fail_fast = self.callback(Lifecycle::fail_fast);
        lp.on_fatal(move |lp, _| fail_fast(lp));
        lp.on_before_exit(
            self.callback(|lifecycle, lp| lifecycle.begin(lp, ShutdownReason::OutOfWork)),
        );
        // Last, so that no signal arms the watchdog without the loop hearing of it too.
        if let Some(alarm) = watchdog::start(lp, self.config(), self.shutdown())? {
            self.0.alarm.get_or_init(|| alarm);
        }
        Ok(())
    }

    pub(super) fn begin(&self, lp: &mut Loop, reason: ShutdownReason) {
        if self.shutdown_reason().is_none() {
            let deadline = self.deadline_in(lp, self.config().time_to_shut_down(reason));
            self.shutdown().begin(lp, reason, deadline);
        } else if matches!(reason, ShutdownReason::Signal(_) | ShutdownReason::Requested) {
            self.restore_usual_deadline(lp);
        }
    }

    /// Ends the long bound of a process that has been replaced. Any other has no more time than this.
    pub(super) fn restore_usual_deadline(&self, lp: &mut Loop) {
        if self.shutdown_reason() == Some(ShutdownReason::Handover) {
            let usual = self.config().time_to_shut_down(ShutdownReason::Requested);
            self.shutdown().shorten(lp, self.deadline_in(lp, usual));
        }
    }

    /// The watchdog may have been armed already, by a signal that came while the loop was busy.
    /// The time then counts from that signal, as it does for whoever sent it.
    fn deadline_in(&self, lp: &Loop, budget: Duration) -> Deadline {
        // Read first, so that our deadline is never after the watchdog's.
        let now = lp.now();
        let alarm = self.0.alarm.get().inspect(|alarm| alarm.arm(budget));
        Deadline { budget, at: now + alarm.and_then(Alarm::usual_time_left).unwrap_or(budget) }
    }

    /// Likewise, but no critical section puts it off.
    fn final_deadline_in(&self, lp: &mut Loop, budget: Duration) -> Deadline {
        let now = lp.now();
        lp.end_overtime();
        let alarm = self.0.alarm.get().inspect(|alarm| alarm.insist(budget));
        Deadline { budget, at: now + alarm.and_then(Alarm::time_left).unwrap_or(budget) }
    }

    /// Whether a Ctrl-C that the loop has yet to act on has brought the watchdog forward.
    fn is_watchdog_ahead(&self, lp: &Loop) -> bool {
        let alarm = self.0.alarm.get().filter(|alarm| alarm.has_insisted());
        let left = alarm.and_then(Alarm::time_left);
        left.is_some_and(|left| left < self.shutdown().time_left(lp))
    }

    pub(super) fn interrupted(&self, lp: &mut Loop) {
        let last = self.0.last_ctrl_c.get();
        // A busy loop may hear two close together that the watchdog knows were far apart.
        if last.is_some_and(|last| lp.now() - last <= SAME_CTRL_C) && !self.is_watchdog_ahead(lp) {
            return;
        }
        if self.0.last_ctrl_c.replace(Some(lp.now())).is_none() {
            return self.stop(lp, Signal::INT);
        }
        let shutdown = self.shutdown();
        shutdown.mark_forced(lp, format_args!("a second SIGINT"));
        let for_resources = match shutdown.stage() < Stage::ClosingResources {
            true => shutdown.time_kept_for_resources(),
            false => Duration::ZERO,
        };
        // The deadline moves first, so that each resource's bound is a share of the real time left.
        let deadline = self.final_deadline_in(lp, for_resources);
        shutdown.hurry(lp, deadline);
        shutdown.force(lp);
    }

    pub(super) fn fail_fast(&self, lp: &mut Loop) {
        self.begin(lp, ShutdownReason::Fatal);
        let budget = self.config().time_to_shut_down(ShutdownReason::Fatal);
        self.shutdown().hurry(lp, self.deadline_in(lp, budget));
    }
}
