//! The steps of a shutdown, in order. Each starts the next when it is done, and each has a bound.

use std::time::Duration;

use super::{Lifecycle, ShutdownReason, progress};
use crate::http::LAST_ANSWERS;
use crate::trace::Event;
use crate::{AbortReason, Drained, Exit, HandleKind, Loop, Server};

/// Resources get the last fifth of the time, up to this much.
const MOST_KEPT_FOR_RESOURCES: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Starting,
    Serving,
    /// Still accepting, while balancers notice.
    NotReady,
    Draining,
    /// The drain ran out of time, and its last answers are leaving.
    Forcing,
    ClosingResources,
    RunningEmpty,
}

/// The way that it should go.
impl Lifecycle {
    pub(super) fn begin(&self, lp: &mut Loop, reason: ShutdownReason) {
        if self.stage() > Stage::Serving {
            return;
        }
        let budget = self.config().time_to_shut_down(reason);
        log::info!("{reason}: shutting down, within {} ms", budget.as_millis());
        lp.record(Event::Shutdown(&reason));
        self.0.reason.set(Some(reason));
        self.0.budget.set(budget);
        self.set_deadline(lp, budget);
        self.announce_shutdown(lp);
        self.0.shutting_down.abort(AbortReason::Shutdown);
        self.report_progress_regularly(lp);
        self.turn_not_ready(lp, reason);
    }

    fn turn_not_ready(&self, lp: &mut Loop, reason: ShutdownReason) {
        self.enter(lp, Stage::NotReady);
        for server in self.servers() {
            server.disable_keep_alive(lp);
        }
        // No balancer sends anything to a process that was never ready.
        let delay = self.config().drain_delay;
        if delay.is_zero() || !reason.waits_for_balancers() || !self.0.was_ever_ready.get() {
            if !self.is_ready() {
                log::info!("not ready");
            }
            return self.drain(lp);
        }
        log::info!("not ready; still accepting for {} ms", delay.as_millis());
        let timer = lp.set_timeout(delay, self.step(Lifecycle::drain));
        lp.set_label(timer, "the drain delay");
        self.0.delay_timer.set(Some(timer));
    }

    fn drain(&self, lp: &mut Loop) {
        if let Some(timer) = self.0.delay_timer.take() {
            lp.clear_timeout(timer);
        }
        match self.shutdown_reason() {
            Some(ShutdownReason::Handover) => log::info!("draining: closing idle connections"),
            _ => log::info!("draining: refusing new connections, closing idle ones"),
        }
        self.enter(lp, Stage::Draining);
        self.0.draining.abort(AbortReason::Shutdown);
        for server in self.servers() {
            self.close_server(lp, server);
        }
        self.report_progress(lp);
        self.wait_for_guards(lp);
    }

    pub(super) fn close_server(&self, lp: &mut Loop, server: Server) {
        self.0.servers_draining.set(self.0.servers_draining.get() + 1);
        // An unreferenced server would let the loop end in the middle of the drain.
        lp.add_ref(server);
        let lifecycle = self.clone();
        server.close(lp, move |lp, drained| lifecycle.server_drained(lp, drained));
    }

    fn server_drained(&self, lp: &mut Loop, drained: Drained) {
        self.0.servers_draining.set(self.0.servers_draining.get() - 1);
        if !drained.is_clean() {
            self.mark_forced(lp, format_args!("requests cut short: {}", drained.cut_short()));
        }
        match self.stage() {
            Stage::Forcing if self.0.servers_draining.get() == 0 => self.close_resources(lp),
            _ => self.wait_for_guards(lp),
        }
    }

    /// After the servers, since a request may start a job as its last act.
    fn wait_for_guards(&self, lp: &mut Loop) {
        if self.are_servers_drained() {
            lp.on_guards_released(self.step(|lifecycle, lp| {
                if lifecycle.are_servers_drained() {
                    log::info!("drained: nothing is in flight");
                    lifecycle.close_resources(lp);
                }
            }));
        }
    }

    fn are_servers_drained(&self) -> bool {
        self.stage() == Stage::Draining && self.0.servers_draining.get() == 0
    }

    pub(super) fn close_resources(&self, lp: &mut Loop) {
        self.set_stage(lp, Stage::ClosingResources);
        if !self.close_next_resource(lp) {
            self.run_empty(lp);
        }
    }

    fn run_empty(&self, lp: &mut Loop) {
        self.enter(lp, Stage::RunningEmpty);
        self.remove_pid_file();
        if self.0.leaves_at_once.get() {
            log::info!("resources are closed; not waiting for anything else");
            lp.stop();
        } else {
            log::info!("resources are closed; letting the loop run empty");
        }
    }
}

/// The bounds, and what happens when they are reached.
impl Lifecycle {
    fn enter(&self, lp: &mut Loop, stage: Stage) {
        self.set_stage(lp, stage);
        self.arm_bound(lp);
    }

    /// Sets the one timer that bounds the present stage, in place of the last stage's.
    pub(super) fn arm_bound(&self, lp: &mut Loop) {
        if let Some(timer) = self.0.bound_timer.take() {
            lp.clear_timeout(timer);
        }
        let left = self.time_left(lp);
        let (wait, expired): (_, fn(&Lifecycle, &mut Loop)) = match self.stage() {
            Stage::Starting | Stage::Serving => return,
            Stage::NotReady | Stage::Draining => {
                let share = left.saturating_sub(self.time_kept_for_resources());
                lp.set_drain_time_left(share);
                (share, Lifecycle::force)
            }
            // The servers bound this themselves, but must not use up the resources' time.
            Stage::Forcing if left / 2 < LAST_ANSWERS && self.has_resources() => {
                (left / 2, Lifecycle::stop_waiting_for_answers)
            }
            Stage::Forcing => return,
            Stage::ClosingResources => (self.time_for_resource(lp), Lifecycle::resource_hung),
            Stage::RunningEmpty if self.0.leaves_at_once.get() => return,
            Stage::RunningEmpty => {
                (left - self.time_kept_for_last_report(left), Lifecycle::leave_at_deadline)
            }
        };
        let timer = lp.set_timeout(wait, self.step(expired));
        lp.set_label(timer, "the shutdown's deadline");
        // A deadline must never hold the exit. But a resource may be waiting on nothing that the
        // loop can see, and the ones after it still have to be closed.
        if self.stage() != Stage::ClosingResources {
            lp.unref(timer);
        }
        self.0.bound_timer.set(Some(timer));
    }

    pub(super) fn time_kept_for_resources(&self) -> Duration {
        let budget = self.0.budget.get();
        if self.has_resources() { MOST_KEPT_FOR_RESOURCES.min(budget / 5) } else { Duration::ZERO }
    }

    /// Leaves at most `budget` from now, and skips what is left of the drain delay.
    pub(super) fn hurry(&self, lp: &mut Loop, budget: Duration) {
        if budget < self.time_left(lp) {
            self.0.budget.set(budget);
            self.set_deadline(lp, budget);
        }
        self.0.leaves_at_once.set(true);
        match self.stage() {
            Stage::NotReady => self.drain(lp),
            Stage::RunningEmpty => self.leave(lp),
            _ => self.arm_bound(lp),
        }
    }

    /// Ends the drain now. That is a forced exit only if something was really cut short.
    pub(super) fn force(&self, lp: &mut Loop) {
        if self.stage() == Stage::NotReady {
            self.drain(lp);
        }
        if self.stage() != Stage::Draining {
            return;
        }
        self.enter(lp, Stage::Forcing);
        let handles = lp.active_handles();
        for guard in handles.iter().filter(|handle| handle.kind == HandleKind::Guard) {
            self.mark_forced(lp, format_args!("gave up on {}", guard.label));
        }
        for server in self.servers() {
            server.close_all_connections(lp);
        }
        if self.0.servers_draining.get() == 0 {
            self.close_resources(lp);
        }
    }

    fn stop_waiting_for_answers(&self, lp: &mut Loop) {
        self.mark_forced(lp, format_args!("some responses are still being sent"));
        self.close_resources(lp);
    }

    fn leave_at_deadline(&self, lp: &mut Loop) {
        // A server of ours that is still here has only lingering sockets, which lose nothing.
        for leftover in self.other_handles(lp) {
            self.mark_forced(lp, format_args!("{} still holds the loop", leftover.label));
        }
        self.leave(lp);
    }

    pub(super) fn mark_forced(&self, lp: &mut Loop, what: std::fmt::Arguments) {
        self.fail(lp, format_args!("forced exit: {what}"));
        self.0.leaves_at_once.set(true);
        if !self.0.is_forced.replace(true) && self.stage() < Stage::RunningEmpty {
            progress::log_lines("still open", self.other_handles(lp).into_iter().map(|h| h.label));
        }
    }

    pub(super) fn fail(&self, lp: &mut Loop, what: std::fmt::Arguments) {
        log::error!("{what}");
        lp.record(Event::Failure(&what));
        lp.set_exit_code(Exit::FAILURE);
        self.report_failure(lp, &what.to_string());
    }
}
