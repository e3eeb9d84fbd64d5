//! Closing a whole server: the drain, and the forced end of one.

use std::time::Duration;

use super::Drained;
use super::accept::Queue;
use super::driver::Driver;
use super::outbox::{Command, OnDrained};
use crate::proto::{Shutdown, State};
use crate::{AbortReason, Loop, Timer};

/// How long the answers of a forced shutdown have to leave.
pub(crate) const LAST_ANSWERS: Duration = Duration::from_millis(100);

/// Enough rounds of accepting for a full backlog.
const MAX_LAST_ACCEPT_ROUNDS: usize = 64;

#[derive(Default)]
pub(super) struct Drain {
    pub waiting: Vec<OnDrained>,
    last_answers: Option<Timer>,
}

impl Driver {
    pub(super) fn advance_to(&mut self, stage: Shutdown) {
        self.service.shutdown = self.service.shutdown.max(stage);
    }

    pub(super) fn begin_drain(&mut self, lp: &mut Loop) {
        if self.service.shutdown >= Shutdown::Draining {
            return;
        }
        self.advance_to(Shutdown::Draining);
        for slot in &mut self.acceptors {
            if let Some(shared) = slot.take_if(|acceptor| acceptor.is_shared()) {
                shared.leave_to_others(lp);
            } else if let Some(acceptor) = slot {
                acceptor.begin_closing(lp, self.service.limits.idle_grace);
            }
        }
        // The visit re-arms each deadline, and that of an idle connection is now its grace.
        self.visit_all(lp, |visit| {
            visit.check_delivery();
            visit.tell_stream_of_drain();
        });
        self.service.outbox.draining.abort(AbortReason::Shutdown);
    }

    pub(super) fn force(&mut self, lp: &mut Loop) {
        if self.service.shutdown == Shutdown::Forced {
            return;
        }
        self.begin_drain(lp);
        self.advance_to(Shutdown::Forced);
        self.service.cut_short += self.service.outbox.count_orphans();
        self.service.outbox.forcing.abort(AbortReason::Shutdown);
        self.empty_accept_queues(lp);
        self.visit_all(lp, |visit| visit.give_last_answers());

        let outbox = self.service.outbox.clone();
        let timer = lp.set_timeout(LAST_ANSWERS, move |_| outbox.command(Command::CloseTheRest));
        lp.unref(timer);
        self.drain.last_answers = Some(timer);
    }

    /// Even now, a queued client is better served by a 503 than by a reset.
    fn empty_accept_queues(&mut self, lp: &mut Loop) {
        for index in 0..self.acceptors.len() {
            let Some(mut acceptor) = self.acceptors[index].take() else { continue };
            let last_round = (0..MAX_LAST_ACCEPT_ROUNDS)
                .map(|_| self.accept_some(lp, &acceptor))
                .find(|queue| !matches!(queue, Queue::Longer));
            if let Some(Queue::Failing(_)) = last_round {
                // The last answers are about to free some descriptors.
                acceptor.close_once_empty(lp);
                self.acceptors[index] = Some(acceptor);
            } else {
                acceptor.close(lp);
            }
        }
    }

    /// The time for the last answers is up.
    pub(super) fn close_the_rest(&mut self, lp: &mut Loop) {
        if self.acceptors.iter().any(Option::is_some) {
            log::warn!("out of time: resetting an unknown number of connections still queued");
            self.service.cut_short += 1;
            self.close_listeners(lp);
        }
        self.visit_all(lp, |visit| visit.cut_off());
    }

    pub(super) fn close_listeners(&mut self, lp: &mut Loop) {
        for acceptor in self.acceptors.iter_mut().filter_map(Option::take) {
            acceptor.close(lp);
        }
    }

    /// Work is counted, not sockets: a lingering socket has none, and a handler whose client has
    /// left still has some.
    pub(super) fn finish_if_drained(&mut self, lp: &mut Loop) {
        let outbox = &self.service.outbox;
        let has_work = self.acceptors.iter().any(Option::is_some)
            || self.connections.len() > outbox.count_in(State::Lingering)
            || outbox.count_orphans() > 0 && self.service.shutdown != Shutdown::Forced;
        if has_work {
            return;
        }
        self.report_drained(lp);
        if self.connections.is_empty() {
            lp.destroy(self.service.outbox.server);
            if let Some(timer) = self.drain.last_answers.take() {
                lp.clear_timeout(timer);
            }
        }
    }

    pub(super) fn report_drained(&mut self, lp: &mut Loop) {
        let drained = Drained { cut_short: self.service.cut_short };
        for callback in self.drain.waiting.drain(..) {
            lp.inbox().defer(move |lp| callback(lp, drained));
        }
    }
}
