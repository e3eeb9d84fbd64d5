//! Timeouts, and closing a connection without destroying its last response.
//!
//! Closing a socket that has unread input, or that gets input later, sends a reset, and a reset
//! discards whatever the peer has not yet received. So the careful way is in stages: send FIN,
//! wait until all output is acknowledged, and read until the peer closes too.

use super::state::{ActiveConnection, Shared};
use crate::event_loop::AbortReason;
use crate::http::HttpError;
use crate::http::stream::Pushed;
use crate::probe::Event;
use crate::proto::{CloseReason, DELIVERY_CHECK_IN_DRAIN, DrainStage, Refusal, State, Timeout};
use crate::util::Moment;

/// In a drain, how many connections are checked for delivery in each `DELIVERY_CHECK_IN_DRAIN`.
const CHECKS_PER_INTERVAL: usize = 500;

impl Shared {
    /// The time that the wait for the next check on delivery counts from. With very many connections
    /// it is later than now, so that the checks of a drain never take much of a core.
    pub fn delivery_checked(&self, now: Moment) -> Moment {
        if !self.is_draining() {
            return now;
        }
        now.after(DELIVERY_CHECK_IN_DRAIN * (self.counts.total() / CHECKS_PER_INTERVAL) as u32)
    }
}

impl ActiveConnection<'_> {
    /// The loop's call at, or before, the connection's deadline.
    pub fn check_timeouts(&mut self) {
        self.respond(Self::late_answer);
        if self.work.pushed_body().is_some_and(|body| body.kind != Pushed::Streamed) {
            self.conn.protocol.body_moved(self.now());
        }
        if self.conn.protocol.is_stalled() {
            self.check_delivery();
        }
        let expired = |conn: &Self| {
            conn.conn.protocol.expired(&conn.shared.limits, conn.shared.shutdown, conn.now())
        };
        if expired(self).is_some_and(|it| !matches!(it, Timeout::Write | Timeout::Paused)) {
            self.serve_once_more();
            self.check_delivery();
        }
        match expired(self) {
            None => {}
            // Input that waits only for its turn is not late.
            Some(_) if self.state().is_at_rest() && self.can_begin_request() => {}
            Some(timeout) => self.time_out(timeout),
        }
    }

    fn time_out(&mut self, timeout: Timeout) {
        let server = self.shared.outbox.server.0;
        self.lp.emit(Event::TimedOut { server, timeout: timeout.name() });
        match timeout {
            Timeout::Headers => self.refuse(Refusal::HeadTooSlow),
            Timeout::Request => self.refuse(self.work.why_body_is_late()),
            Timeout::Handler => {
                let cause = "the handler did not answer before its deadline";
                self.respond(|conn| conn.give_up_on_handler(AbortReason::TimedOut, cause));
            }
            Timeout::Write => {
                self.conn.transport.socket.reset_on_close();
                self.close_now(CloseReason::WriteTimeout);
            }
            Timeout::KeepAlive => self.close_now(CloseReason::KeepAliveTimeout),
            Timeout::IdleGrace => self.close_now(CloseReason::Shutdown),
            Timeout::Paused => self.close_paused(),
            Timeout::Linger => self.conn.protocol.finish_closing(),
        }
    }

    /// A paused video or a sleeping event subscriber would hold the drain for ever. Its client will
    /// ask the next process for the rest, so closing it loses nothing.
    fn close_paused(&mut self) {
        self.conn.transport.ready.readable = true;
        if self.read().is_ok() && self.conn.has_input(self.work) {
            // The requests behind it would be lost, so it is waited for like any other.
            return self.conn.protocol.set_resumable(false);
        }
        if let Some(request) = self.conn.describe(Some(self.work)) {
            log::info!("closing {request}: its client has stopped reading, and can resume");
        }
        self.close_now(CloseReason::Stalled);
    }

    /// Asks the kernel how much of the output the peer has acknowledged.
    pub fn check_delivery(&mut self) {
        let state = self.state();
        if !matches!(state, State::Idle | State::Closing) && !self.conn.protocol.is_stalled() {
            return;
        }
        // The FIN counts as a byte, but the response is safe without it.
        let fin = u32::from(state == State::Closing);
        let unacknowledged = match self.conn.has_unsent(self.work) || state == State::Responding {
            true => self.conn.transport.queued(),
            false => self.conn.transport.socket.unacknowledged().saturating_sub(fin),
        };
        self.conn.protocol.checked_delivery(unacknowledged, self.now());
        let is_over = self.conn.protocol.has_peer_finished() || self.shared.is_forced();
        if self.state() == State::Lingering && is_over {
            self.conn.protocol.finish_closing();
        }
    }

    /// No further request will come, by our choice or the peer's.
    pub fn end_input(&mut self) {
        if self.conn.protocol.is_done_reading() && !self.work.input.is_empty() {
            // Reading on also frees a client that will not read until its writes have gone.
            self.work.input.discard();
            self.conn.protocol.discarded_input(self.now());
        }
        if !self.conn.protocol.has_peer_finished() {
            return;
        }
        let is_mid_request = match self.work.streamed {
            // The rest of the body may be here, waiting for a handler that has paused.
            Some(_) if !self.work.input.is_empty() => return,
            Some(_) => true,
            None => matches!(self.state(), State::Head | State::Body),
        };
        match &self.work.slot {
            _ if is_mid_request => {
                self.conn.protocol.close_after(CloseReason::ClientLeft);
                self.refuse(Refusal::Unfinished);
            }
            // The handler has let go already, and the coming flush will respond.
            Some(slot) if slot.is_released() => {}
            // After a FIN, a read does not report a reset.
            Some(_) if self.conn.transport.socket.is_reset() => {
                self.close_now(CloseReason::ClientLeft);
            }
            Some(slot) if slot.is_aborted() => {}
            Some(slot) => {
                self.conn.transport.socket.probe_peer();
                slot.abort(AbortReason::Disconnected);
            }
            None => self.close_if_done(),
        }
    }

    /// For a connection that will get no further input: closes it, once all that it has received
    /// is answered and written.
    pub fn close_if_done(&mut self) {
        match self.state() {
            State::Lingering if self.conn.protocol.has_peer_finished() => {
                self.conn.protocol.finish_closing();
            }
            State::Closing => self.check_delivery(),
            state if state.is_at_rest() && !self.can_begin_request() => self.begin_closing(),
            _ => {}
        }
    }

    fn begin_closing(&mut self) {
        // If we had no reason of our own to close, it is because of the client's EOF.
        self.conn.protocol.close_after(CloseReason::ClientLeft);
        let is_quiet = self.work.input.is_empty() && !self.conn.transport.ready.readable;
        // A TLS client has its `close_notify` still to send.
        let is_abrupt_safe = self.shared.shutdown == DrainStage::NotBegun
            && is_quiet
            && !self.conn.transport.is_encrypted()
            && self.conn.protocol.may_close_abruptly();
        if is_abrupt_safe || self.conn.transport.finish().is_err() {
            return self.conn.protocol.finish_closing();
        }
        self.work.input.discard();
        self.conn.protocol.sent_fin();
        self.check_delivery();
    }

    /// Closes at once, cutting short whatever is in progress.
    pub fn close_now(&mut self, reason: CloseReason) {
        if self.state().is_at_rest() {
            self.conn.transport.notify_of_close();
        }
        self.work.abandon_streamed_body(&mut self.conn.protocol, || {
            HttpError::new(400, format!("the connection closed: {reason}"))
        });
        let why = match reason {
            CloseReason::Forced => AbortReason::Shutdown,
            CloseReason::WriteTimeout => AbortReason::TimedOut,
            _ => AbortReason::Disconnected,
        };
        self.work.end_streams(self.lp, &mut self.conn.protocol, why);
        self.complete(Some(reason));
        self.work.input.discard();
        (self.work.upload, self.work.upgrade) = (None, None);
        match self.state().is_winding_down() && reason == CloseReason::SocketError {
            true => self.conn.protocol.finish_closing(),
            false => self.conn.protocol.close_now(reason),
        }
    }

    /// Closes the connection if it is idle, after one last look for a request.
    pub fn close_if_idle(&mut self) {
        let since = self.conn.protocol.quiet_since();
        if self.state() == State::Idle {
            self.serve_once_more();
            self.check_delivery();
        }
        let is_quiet = self.conn.protocol.quiet_since() == since && self.work.input.is_empty();
        if self.state() == State::Idle && is_quiet {
            self.close_now(CloseReason::Shutdown);
        }
    }

    /// Frees its descriptor if it is only waiting for the client to close. In a forced shutdown it
    /// does not wait for an acknowledgement either: the kernel goes on sending what it has.
    pub fn stop_lingering(&mut self) {
        let is_answered = self.state() == State::Closing && self.conn.has_last_answer;
        if self.state() == State::Lingering || is_answered {
            self.serve_once_more();
            self.conn.protocol.finish_closing();
        }
    }

    /// A forced shutdown: gives every request here its last answer.
    pub fn give_last_answers(&mut self) {
        self.respond(Self::late_answer);
        if self.work.streamed.is_some() {
            self.serve_once_more();
        }
        if self.state() == State::Handling && self.work.streamed.is_none() {
            self.note_cut_short("out of time: answering 504 to");
            self.conn.note_last_answer(self.lp);
            let cause = "the server shut down before the handler answered";
            self.respond(|conn| conn.give_up_on_handler(AbortReason::Shutdown, cause));
        }
        self.serve_once_more();
        self.check_delivery();
        match self.state() {
            // Only a streamed body that has not ended can still be in `Handling`.
            State::Head | State::Body | State::Handling => {
                self.note_cut_short("out of time: answering 408 to");
                self.conn.note_last_answer(self.lp);
                self.refuse(Refusal::UnfinishedAtShutdown);
            }
            // Its request will get a 503, if it comes in the time that the last answers have.
            State::Handshaking => self.conn.note_last_answer(self.lp),
            State::New | State::Idle if self.work.input.is_empty() => {
                self.close_now(CloseReason::Shutdown);
            }
            State::Lingering => self.conn.protocol.finish_closing(),
            _ => {}
        }
    }

    /// The end of a forced shutdown, for a connection whose output has still not all left.
    pub fn close_unfinished(&mut self) {
        // A response may have just ended, and a request begun, since the last answers were given.
        self.flush();
        self.give_last_answers();
        self.flush();
        self.check_delivery();
        self.note_cut_short("out of time: cutting off");
        if matches!(self.state(), State::Responding | State::Streaming) {
            self.conn.transport.socket.reset_on_close();
        }
        if self.state() != State::Closed {
            self.close_now(CloseReason::Forced);
        }
    }

    pub fn note_cut_short(&mut self, action: &str) {
        let waiting = || self.can_begin_request().then(|| "a request that waits its turn".into());
        if let Some(request) = self.conn.describe(Some(self.work)).or_else(waiting) {
            self.shared.outbox.report_cut(self.lp, format_args!("{action} {request}"));
        }
    }
}
