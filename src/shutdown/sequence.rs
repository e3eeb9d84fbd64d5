//! The steps of a shutdown, in order. Each starts the next when it is done, and each has a bound.

use std::time::Duration;

use super::{Deadline, Shutdown, ShutdownReason, Stage, Step, progress};
use crate::event_loop::{AbortReason, Exit, Loop};
use crate::http::{Drained, Server};
use crate::probe::Event;

/// Resources get the last fifth of the time, up to this much.
const MOST_KEPT_FOR_RESOURCES: Duration = Duration::from_secs(2);

pub(super) fn share_of_resources(budget: Duration) -> Duration {
    MOST_KEPT_FOR_RESOURCES.min(budget / 5)
}

/// The way that it should go.
impl Shutdown {
    pub fn begin(&self, lp: &mut Loop, reason: ShutdownReason, deadline: Deadline) {
        if self.stage() > Stage::Serving {
            return;
        }
        self.0.reason.set(Some(reason));
        self.log_step(format_args!(
            "{reason}: shutting down, within {} ms",
            deadline.budget.as_millis()
        ));
        lp.emit(Event::Shutdown(&reason));
        self.set_deadline(lp, deadline);
        self.call_hooks(lp, Step::Begun);
        // Firing this signal is what tells the application's `on_shutdown` listeners.
        self.0.begun.abort(AbortReason::Shutdown);
        self.report_progress_regularly(lp);
        self.turn_not_ready(lp, reason);
    }

    fn turn_not_ready(&self, lp: &mut Loop, reason: ShutdownReason) {
        self.enter(lp, Stage::NotReady);
        for server in self.servers() {
            server.disable_keep_alive(lp);
        }
        // No balancer sends anything to a process that was never ready.
        let delay = self.0.drain_delay;
        if delay.is_zero() || !reason.waits_for_balancers() || !self.was_ever_ready() {
            if !self.is_ready() {
                self.log_step(format_args!("not ready"));
            }
            return self.drain(lp);
        }
        self.log_step(format_args!("not ready; still accepting for {} ms", delay.as_millis()));
        let timer = lp.set_timeout(delay, self.callback(Shutdown::drain));
        lp.set_label(timer, "the drain delay");
        self.0.delay_timer.set(Some(timer));
    }

    fn drain(&self, lp: &mut Loop) {
        if let Some(timer) = self.0.delay_timer.take() {
            lp.clear_timeout(timer);
        }
        match self.reason() {
            Some(ShutdownReason::Handover) => {
                self.log_step(format_args!("draining: closing idle connections"))
            }
            _ => self
                .log_step(format_args!("draining: taking no new connections, closing idle ones")),
        }
        self.enter(lp, Stage::Draining);
        self.0.draining.abort(AbortReason::Shutdown);
        for server in self.servers() {
            self.close_server(lp, server);
        }
        self.report_progress(lp);
        // This goes on only if there is no server. Otherwise `server_drained` asks again.
        self.wait_for_guards(lp);
    }

    pub(super) fn close_server(&self, lp: &mut Loop, server: Server) {
        self.0.servers_draining.set(self.0.servers_draining.get() + 1);
        // An unreferenced server would let the loop end in the middle of the drain.
        lp.add_ref(server);
        let shutdown = self.clone();
        server.close(lp, move |lp, drained| shutdown.server_drained(lp, drained));
    }

    fn server_drained(&self, lp: &mut Loop, drained: Drained) {
        self.0.servers_draining.set(self.0.servers_draining.get() - 1);
        match (drained.cut_short(), self.stage()) {
            (0, _) => {}
            // To free memory, say. There is still time for everything else.
            (count, Stage::Draining) => self.fail(lp, format_args!("requests cut short: {count}")),
            (count, _) => self.mark_forced(lp, format_args!("requests cut short: {count}")),
        }
        match self.stage() {
            Stage::Forcing if self.0.servers_draining.get() == 0 => self.close_resources(lp),
            _ => self.wait_for_guards(lp),
        }
    }

    /// After the servers, since a request may start a job as its last act.
    fn wait_for_guards(&self, lp: &mut Loop) {
        if self.are_servers_drained() {
            lp.on_work_done(self.callback(|shutdown, lp| {
                if shutdown.are_servers_drained() {
                    shutdown.log_step(format_args!("drained: nothing is in flight"));
                    shutdown.close_resources(lp);
                }
            }));
        }
    }

    fn are_servers_drained(&self) -> bool {
        self.stage() == Stage::Draining && self.0.servers_draining.get() == 0
    }

    pub(super) fn close_resources(&self, lp: &mut Loop) {
        if self.stage() < Stage::ClosingResources {
            self.call_hooks(lp, Step::DrainEnded);
        }
        self.set_stage(lp, Stage::ClosingResources);
        if !self.close_next_resource(lp) {
            self.run_empty(lp);
        }
    }

    fn run_empty(&self, lp: &mut Loop) {
        self.enter(lp, Stage::RunningEmpty);
        self.call_hooks(lp, Step::ResourcesClosed);
        if self.0.leaves_at_once.get() {
            self.log_step(format_args!("resources are closed; not waiting for anything else"));
            lp.stop();
        } else {
            self.log_step(format_args!("resources are closed; letting the loop run empty"));
        }
    }

    /// After a failed start, the steps would only bury the line that says what failed.
    fn log_step(&self, step: std::fmt::Arguments) {
        match self.reason() {
            Some(ShutdownReason::FailedStart) => log::debug!("{step}"),
            _ => log::info!("{step}"),
        }
    }
}

/// The bounds, and what happens when they are reached.
impl Shutdown {
    fn set_deadline(&self, lp: &mut Loop, Deadline { budget, at }: Deadline) {
        self.0.budget.set(budget);
        lp.set_deadline(at);
    }

    fn enter(&self, lp: &mut Loop, stage: Stage) {
        self.set_stage(lp, stage);
        self.arm_bound(lp);
    }

    /// Sets the one timer that bounds the present stage, in place of the last stage's.
    pub(super) fn arm_bound(&self, lp: &mut Loop) {
        if let Some(timer) = self.0.bound_timer.take() {
            lp.clear_timeout(timer);
        }
        let (left, kept) = (self.time_left(lp), self.time_kept_for_resources());
        lp.reserve_time(match self.stage() {
            Stage::Starting | Stage::Serving => return,
            Stage::NotReady | Stage::Draining => kept,
            Stage::Forcing => left,
            Stage::ClosingResources => Duration::ZERO,
            // For a last flush, which may have to report what still holds the loop.
            Stage::RunningEmpty => kept.min(left / 2),
        });
        let for_work = lp.drain_time_left().unwrap_or_default();
        let (wait, expired): (_, fn(&Shutdown, &mut Loop)) = match self.stage() {
            Stage::NotReady | Stage::Draining => (for_work, Shutdown::force),
            // The servers bound this themselves, but must not use up the resources' time.
            Stage::Forcing if self.has_resources() => {
                (left / 2, Shutdown::stop_waiting_for_answers)
            }
            Stage::ClosingResources => (self.time_for_resource(lp), Shutdown::resource_hung),
            Stage::RunningEmpty if !self.0.leaves_at_once.get() => {
                (for_work, Shutdown::leave_at_deadline)
            }
            _ => return,
        };
        let timer = lp.set_timeout(wait, self.callback(expired));
        lp.set_label(timer, "the shutdown's deadline");
        // A deadline must never hold the exit. But a resource may be waiting on nothing that the
        // loop can see, and the ones after it still have to be closed.
        if self.stage() != Stage::ClosingResources {
            lp.unref(timer);
        }
        self.0.bound_timer.set(Some(timer));
    }

    pub fn time_kept_for_resources(&self) -> Duration {
        if self.has_resources() { share_of_resources(self.0.budget.get()) } else { Duration::ZERO }
    }

    /// Once the resources are closed, nothing else will be waited for.
    pub fn leave_at_once(&self) {
        self.0.leaves_at_once.set(true);
    }

    /// Gives it a smaller budget than it began with. The deadline never moves later.
    pub fn shorten(&self, lp: &mut Loop, to: Deadline) {
        if let Some(usual) = lp.deadline.usual().filter(|_| to.budget < self.0.budget.get()) {
            self.set_deadline(lp, Deadline { at: to.at.min(usual), ..to });
            self.log_step(format_args!("{} ms are left", self.time_left(lp).as_millis()));
            self.arm_bound(lp);
        }
    }

    /// Moves the usual deadline if the new one is sooner, and skips what is left of the drain delay.
    pub fn hurry(&self, lp: &mut Loop, deadline: Deadline) {
        if deadline.budget < self.usual_time_left(lp) {
            self.set_deadline(lp, deadline);
        }
        self.leave_at_once();
        match self.stage() {
            Stage::NotReady => self.drain(lp),
            Stage::RunningEmpty => self.leave(lp),
            _ => self.arm_bound(lp),
        }
    }

    /// Ends the drain now. That is a forced exit only if something was really cut short.
    pub fn force(&self, lp: &mut Loop) {
        if self.stage() == Stage::NotReady {
            self.drain(lp);
        }
        if self.stage() != Stage::Draining {
            return;
        }
        self.enter(lp, Stage::Forcing);
        let handles = lp.active_handles();
        for guard in handles.iter().filter(|handle| handle.is_work) {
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

    /// Stops a loop that was running empty, once the last flushes have sent what they have.
    fn leave(&self, lp: &mut Loop) {
        if !self.can_flush(lp) {
            return lp.stop();
        }
        self.leave_at_once();
        // Not at once: if a fatal error led here, they may not have been told of it yet.
        lp.set_immediate(self.callback(|shutdown, lp| {
            if shutdown.stage() == Stage::RunningEmpty {
                shutdown.close_resources(lp);
            }
        }));
    }

    pub fn mark_forced(&self, lp: &mut Loop, what: std::fmt::Arguments) {
        self.fail(lp, format_args!("forced exit: {what}"));
        self.leave_at_once();
        if !self.0.is_forced.replace(true) && self.stage() < Stage::RunningEmpty {
            progress::log_lines("still open", self.other_handles(lp).into_iter().map(|h| h.label));
        }
    }

    pub(super) fn fail(&self, lp: &mut Loop, what: std::fmt::Arguments) {
        log::error!("{what}");
        lp.emit(Event::Failure(&what));
        lp.set_exit_code(Exit::FAILURE);
        self.call_hooks(
            lp,
            Step::Failed { what: &what.to_string(), time_left: self.time_left(lp) },
        );
    }
}
