//! The responses that the server gives when a handler may not, will not or does not.

use std::cell::RefCell;
use std::rc::Rc;

use super::state::ActiveConnection;
use crate::event_loop::AbortReason;
use crate::http::outbox::DetachedWork;
use crate::http::responder::ResponseSlot;
use crate::http::response::Response;
use crate::http::{Ending, HttpError, Plan};
use crate::proto::{CloseReason, Refusal, State};

impl ActiveConnection<'_> {
    /// For a request whose handler was not called.
    pub fn turn_away(&mut self, plan: &Plan) {
        match plan.refusal() {
            Some(error) => self.respond_with_error(error, Ending::Refused),
            None => {
                self.shared.cut_short += 1;
                self.note_last_answer();
                log::warn!("out of time: answering 503 to {} (it never ran)", self.work.record);
                let error = HttpError::unavailable("the server is shutting down");
                self.respond_with_error(&error, Ending::Refused);
            }
        }
    }

    #[cold]
    pub fn handler_returned(&mut self, error: &HttpError, slot: Rc<ResponseSlot>) {
        self.stop_waiting_for(&slot, AbortReason::Cancelled);
        if slot.is_answered() {
            log::warn!("{} was answered, and then failed: {error}", self.work.record);
        }
        if let Some(mut response) = slot.answer() {
            response.set_error(error);
        }
        self.respond(slot);
    }

    pub fn handler_panicked(&mut self, slot: Rc<ResponseSlot>) {
        self.stop_waiting_for(&slot, AbortReason::Cancelled);
        match slot.is_answered() {
            true => self.respond(slot),
            false => self.fail("the handler panicked"),
        }
    }

    /// Aborts a handler that is still at work. The shutdown goes on waiting for it.
    pub fn stop_waiting_for(&mut self, slot: &ResponseSlot, reason: AbortReason) {
        if !slot.is_released() {
            let label = format!("the handler of {}", self.work.record);
            slot.abandon(reason, DetachedWork::new(self.lp, &self.shared.outbox, label));
        }
    }

    /// Answers 504 for a handler that is out of time. Its abort listeners run after that.
    pub fn give_up_on_handler(&mut self, reason: AbortReason, cause: &'static str) {
        if let Some(slot) = self.work.slot.take() {
            self.stop_waiting_for(&slot, reason);
            self.respond_with_error(&HttpError::new(504, cause), Ending::TimedOut);
        }
    }

    pub fn responder_dropped(&mut self, slot: &ResponseSlot) {
        if slot.is_aborted() {
            self.conn.protocol.abandon_request();
            self.complete(Some(CloseReason::ClientLeft));
        } else {
            self.fail("the handler dropped the request without an answer");
        }
    }

    #[cold]
    pub fn fail(&mut self, cause: &str) {
        log::error!("{}: {cause}", self.work.record);
        self.respond_with_error(&HttpError::new(500, cause.to_owned()), Ending::Failed);
    }

    /// Answers a request that cannot be read to its end, and makes it the last.
    pub fn refuse(&mut self, refusal: Refusal) {
        if !self.work.record.is_open {
            self.work.record.head = Default::default();
            self.work.record.open(self.now());
        }
        self.work.upload = None;
        self.conn.protocol.close_after(refusal.close_reason());
        let error = match refusal.status() {
            503 => HttpError::unavailable(refusal.to_string()),
            status => HttpError::new(status, refusal.to_string()),
        };
        self.abandon_streamed_body(|| error.clone());
        match self.state() {
            State::Responding | State::Streaming => self.cut_response(refusal.close_reason()),
            _ => self.respond_with_error(&error, Ending::Refused),
        }
    }

    pub fn respond_with_error(&mut self, error: &HttpError, ending: Ending) {
        self.abandon_streamed_body(|| error.clone());
        self.respond_with(&RefCell::new(Response::of_error(error)), ending);
    }
}
