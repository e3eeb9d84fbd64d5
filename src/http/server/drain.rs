//! Closing a whole server: the drain, and the forced end of one.

use std::time::Duration;

use super::driver::Driver;
use super::state::LastAnswers;
use crate::event_loop::{AbortReason, Loop};
use crate::http::outbox::{Command, Drained, Outbox};
use crate::proto::{CloseReason, DrainStage, State};

/// The answers of a forced shutdown get this much time to leave, and again while they need it.
const LAST_ANSWERS_STEP: Duration = Duration::from_millis(100);
const LAST_ANSWERS_STEPS: u32 = 5;

/// A step is not counted while it takes clients from an accept queue, up to this many times.
const MOST_STEPS_FOR_QUEUES: u32 = 20;

impl Driver {
    pub(super) fn advance_to(&mut self, stage: DrainStage) {
        self.shared.shutdown = self.shared.shutdown.max(stage);
    }

    pub(super) fn begin_drain(&mut self, lp: &mut Loop) {
        if self.shared.is_draining() {
            return;
        }
        self.advance_to(DrainStage::Draining);
        for slot in &mut self.acceptors {
            *slot = slot.take().and_then(|it| it.begin_closing(lp, self.shared.limits.idle_grace));
        }
        // This also sets each deadline anew, and that of an idle connection is now its grace.
        self.work_on_all(lp, |conn| {
            conn.check_delivery();
            conn.conn.protocol.drain_began(conn.lp.clock.cached());
            conn.work.pushed_body().inspect(|body| body.tell_of_drain());
        });
        self.shared.outbox.draining.abort(AbortReason::Shutdown);
    }

    /// Work is counted, not sockets: a lingering socket has none, and a handler whose client has
    /// left still has some.
    pub(super) fn finish_if_drained(&mut self, lp: &mut Loop) {
        let has_work = self.acceptors.iter().any(Option::is_some)
            || self.connections.len() > self.shared.counts.get(State::Lingering)
            || self.shared.outbox.detached.get() > 0 && !self.shared.is_forced();
        if has_work {
            return;
        }
        self.report_drained();
        if self.connections.is_empty() {
            lp.destroy(self.shared.outbox.server);
            self.last_answers.take().inspect(|wait| lp.clear_timeout(wait.timer));
        }
    }

    /// Has the loop call every callback that was given to `Server::close`.
    fn report_drained(&self) {
        // A handler may have lost its client since the others were counted, and still be at work.
        let Outbox { cut_short, detached, drained, .. } = &*self.shared.outbox;
        drained.open(Drained { cut_short: cut_short.get().max(detached.get()) });
    }

    pub(super) fn force(&mut self, lp: &mut Loop) {
        if self.shared.is_forced() {
            return;
        }
        self.begin_drain(lp);
        self.advance_to(DrainStage::Forced);
        let Outbox { cut_short, detached, forcing, .. } = &*self.shared.outbox;
        cut_short.set(cut_short.get() + detached.get());
        forcing.abort(AbortReason::Shutdown);
        // Even now, a queued client is better served by a 503 than by a reset.
        for index in 0..self.acceptors.len() {
            let Some(acceptor) = self.acceptors[index].take() else { continue };
            self.acceptors[index] =
                acceptor.accept_the_rest(lp, &mut |lp, socket, peer, handshakes| {
                    self.add(lp, socket, peer, handshakes).map(drop)
                });
        }
        self.work_on_all(lp, |conn| conn.give_last_answers());
        self.wait_for_last_answers(lp, LAST_ANSWERS_STEPS, MOST_STEPS_FOR_QUEUES);
    }

    fn wait_for_last_answers(&mut self, lp: &mut Loop, steps: u32, steps_for_queues: u32) {
        let outbox = self.shared.outbox.clone();
        let timer =
            lp.set_timeout(LAST_ANSWERS_STEP, move |_| outbox.command(Command::CheckLastAnswers));
        lp.unref(timer);
        let answered = self.shared.outbox.cut_short.get();
        self.last_answers = Some(LastAnswers { timer, steps, steps_for_queues, answered });
    }

    pub(super) fn check_last_answers(&mut self, lp: &mut Loop) {
        let Some(LastAnswers { steps, steps_for_queues, answered, .. }) = self.last_answers.take()
        else {
            return;
        };
        let has_queue = self.acceptors.iter().any(Option::is_some);
        let is_leaving = has_queue || self.connections.iter().any(|(_, conn)| conn.has_last_answer);
        if has_queue && self.shared.outbox.cut_short.get() > answered && steps_for_queues > 0 {
            self.wait_for_last_answers(lp, steps, steps_for_queues - 1);
        } else if is_leaving && steps > 1 {
            self.wait_for_last_answers(lp, steps - 1, steps_for_queues);
        } else {
            self.close_the_rest(lp);
        }
    }

    fn close_the_rest(&mut self, lp: &mut Loop) {
        if self.acceptors.iter().any(Option::is_some) {
            let what = "out of time: resetting an unknown number of connections still queued";
            self.shared.outbox.report_cut(lp, what);
            self.close_listeners(lp);
        }
        self.work_on_all(lp, |conn| conn.close_unfinished());
    }

    /// The server's handle has been destroyed, perhaps with work still in flight.
    pub(super) fn drop_everything(&mut self, lp: &mut Loop) {
        self.close_listeners(lp);
        self.shared.outbox.forcing.abort(AbortReason::Shutdown);
        self.work_on_all(lp, |conn| {
            conn.note_cut_short("out of time: dropping");
            conn.close_now(CloseReason::Forced);
        });
        self.report_drained();
    }

    pub(super) fn close_listeners(&mut self, lp: &mut Loop) {
        self.acceptors.iter_mut().filter_map(Option::take).for_each(|acceptor| acceptor.close(lp));
    }
}
