//! What a shutdown does to a referenced child that outlasts its time.

use std::time::Duration;

use super::Child;
use crate::fd::Readable;
use crate::{Loop, Signal};

/// How long before the limit each signal is sent, unless that is over half of the time left. What
/// remains after SIGKILL is for reaping the child, and answering whoever waited for it.
const TERM_AHEAD: Duration = Duration::from_secs(1);
pub(super) const KILL_AHEAD: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default)]
pub(super) enum Step {
    #[default]
    Terminate,
    Kill,
    Done,
}

impl Child {
    /// It is called again whenever the deadline moves, or the child's reference comes or goes.
    pub(super) fn plan_within(&self, lp: &mut Loop, left: Option<Duration>) {
        if let Some(timer) = self.0.step_timer.take() {
            lp.clear_timeout(timer);
        }
        let Some(left) = left.filter(|_| self.0.process.has_ref()) else { return };
        let (ahead, step): (_, fn(&Child, &mut Loop)) = match self.0.next_step.get() {
            Step::Done => return,
            _ if left.is_zero() => return self.cut_off(lp),
            Step::Terminate => (TERM_AHEAD, Child::terminate),
            Step::Kill => (KILL_AHEAD, Child::cut_off),
        };
        let child = self.clone();
        let timer = lp.set_timeout(left - ahead.min(left / 2), move |lp| step(&child, lp));
        lp.unref(timer);
        self.0.step_timer.set(Some(timer));
    }

    fn terminate(&self, lp: &mut Loop) {
        self.0.next_step.set(Step::Kill);
        match self.0.process.reap() {
            None => self.cut_short_with(lp, Signal::TERM),
            Some(_) => self.0.pipes.cut_off.open(()),
        }
        self.plan_within(lp, lp.drain_time_left());
    }

    fn cut_off(&self, lp: &mut Loop) {
        self.0.next_step.set(Step::Done);
        if self.0.process.reap().is_none() {
            self.cut_short_with(lp, Signal::KILL);
        } else if self.0.pipes.outputs().next().is_some() {
            let name = &self.0.process.name;
            lp.report_cut(format_args!("out of time: dropping the unread output of {name}"));
        }
        self.0.pipes.outputs().for_each(Readable::destroy);
    }

    fn cut_short_with(&self, lp: &mut Loop, signal: Signal) {
        lp.report_cut(format_args!("out of time: sending {signal} to {}", self.0.process.name));
        self.kill(signal);
    }
}
