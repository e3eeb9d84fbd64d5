//! The responses that the server gives when a handler may not, will not or does not.

use std::cell::RefCell;
use std::mem;
use std::rc::Rc;

use super::state::ActiveConnection;
use crate::event_loop::AbortReason;
use crate::http::outbox::DetachedWork;
use crate::http::response::Response;
use crate::http::response_slot::ResponseSlot;
use crate::http::{Body, Ending, ErrorRenderer, HttpError, Plan, Request};
use crate::proto::{CloseReason, Refusal, State};

impl ActiveConnection<'_> {
    /// For a request whose handler was not called.
    pub fn turn_away(&mut self, plan: &Plan) {
        self.keep_headers_of_plan(plan);
        match plan.refusal() {
            Some(error) => self.respond_with_error(error, Ending::Refused),
            None => {
                self.note_last_answer();
                let what =
                    format!("out of time: answering 503 to {} (it never ran)", self.work.record);
                self.shared.outbox.report_cut(self.lp, what);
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
            false => self.fail(&slot.response, "the handler panicked"),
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
            self.keep_headers_of(&slot.response);
            self.stop_waiting_for(&slot, reason);
            self.respond_with_error(&HttpError::new(504, cause), Ending::TimedOut);
        }
    }

    pub fn responder_dropped(&mut self, slot: &ResponseSlot) {
        if slot.is_aborted() {
            self.conn.protocol.abandon_request();
            self.complete(Some(CloseReason::ClientLeft));
        } else {
            self.fail(&slot.response, "the handler dropped the request without an answer");
        }
    }

    /// Answers 500 in the place of `response`.
    #[cold]
    pub fn fail(&mut self, response: &RefCell<Response>, cause: &str) {
        self.keep_headers_of(response);
        log::error!("{}: {cause}", self.work.record);
        self.respond_with_error(&HttpError::new(500, cause.to_owned()), Ending::Failed);
    }

    /// Answers a request that cannot be read to its end, and makes it the last.
    pub fn refuse(&mut self, refusal: Refusal) {
        if self.conn.handshakes.is_some() {
            // Its client could not read a response yet.
            self.conn.protocol.close_after(refusal.close_reason());
            return self.conn.protocol.finish_closing();
        }
        if !self.work.record.is_open {
            self.work.record.head = Default::default();
            self.work.record.open(&self.conn.extensions, self.now());
        }
        self.work.upload = None;
        self.conn.protocol.close_after(refusal.close_reason());
        let error = match refusal.status() {
            503 => HttpError::unavailable(refusal.to_string()),
            status => HttpError::new(status, refusal.to_string()),
        };
        let ending = self.ending_for(refusal);
        self.abandon_streamed_body(|| error.clone());
        if matches!(self.state(), State::Responding | State::Streaming) {
            return self.cut_response(refusal.close_reason());
        }
        if let Some(slot) = self.work.slot.take() {
            self.keep_headers_of(&slot.response);
            let reason = match ending {
                Ending::Cut(CloseReason::Forced) => AbortReason::Shutdown,
                Ending::Cut(CloseReason::ClientLeft) => AbortReason::Disconnected,
                _ => AbortReason::Cancelled,
            };
            self.stop_waiting_for(&slot, reason);
        }
        self.respond_with_error(&error, ending);
    }

    /// `Refused` says that the handler never ran, but that of a streamed body has.
    fn ending_for(&self, refusal: Refusal) -> Ending {
        match refusal {
            _ if self.work.streamed.is_none() => Ending::Refused,
            Refusal::ReaderPanicked => Ending::Failed,
            Refusal::Unfinished => Ending::Cut(CloseReason::ClientLeft),
            _ => Ending::Cut(refusal.close_reason()),
        }
    }

    pub fn respond_with_error(&mut self, error: &HttpError, ending: Ending) {
        self.abandon_streamed_body(|| error.clone());
        let response = Response::of_error(error, mem::take(&mut self.work.record.kept_headers));
        self.respond_with(&RefCell::new(response), ending);
    }

    /// Without the headers of CORS middleware, say, a browser would not let a page see the error.
    pub fn keep_headers_of(&mut self, response: &RefCell<Response>) {
        self.work.record.kept_headers = response.borrow().lines_for_error();
    }

    pub fn keep_headers_of_plan(&mut self, plan: &Plan) {
        let mut response = Response::default();
        response.add_headers(plan.headers());
        self.work.record.kept_headers = response.header_lines;
    }

    pub fn error_renderer(&self) -> Option<ErrorRenderer> {
        let own = self.work.record.head.extensions.get::<ErrorRenderer>();
        own.as_deref().or(self.shared.error_renderer.as_ref()).cloned()
    }

    /// Every error comes here. If the renderer panics, the plain text stays.
    #[cold]
    pub fn render_error(&mut self, error: &HttpError, response: &RefCell<Response>) {
        if let Some(cause) = error.private_cause() {
            log::error!("{}: {}", self.work.record, cause.escape_debug());
        }
        let Some(ErrorRenderer(render)) = self.error_renderer() else { return };
        let request = Request::new(&self.work.record.head, Body::UNREAD, self.conn.peer);
        if let Some(page) = self.lp.protect(|_| render(error, &request)) {
            response.borrow_mut().set_error_page(page);
        }
    }
}
