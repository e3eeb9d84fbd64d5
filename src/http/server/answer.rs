//! What a request is answered with: its handler's response, or an error of the server's when the
//! handler may not, will not or does not give one.

use std::mem;
use std::rc::Rc;

use super::call::Call;
use super::places::NO_PLACE_FOR_STREAM;
use super::state::ActiveConnection;
use crate::event_loop::AbortReason;
use crate::http::response::{BodySource, Response};
use crate::http::response_slot::ResponseSlot;
use crate::http::{Body, Ending, ErrorRenderer, HttpError, Plan, Request};
use crate::proto::{CloseReason, Refusal, State};

/// A response that is fit to be encoded.
#[must_use]
pub(super) struct Answer {
    pub slot: Rc<ResponseSlot>,
    pub ending: Ending,
}

impl ActiveConnection<'_> {
    /// For a handler that is not to be waited for. `None` if its client has left, and it gave up.
    #[inline(always)]
    pub fn answer_of(&mut self, call: Call) -> Option<Answer> {
        if !call.has_succeeded() {
            self.work.record.stop_waiting_for(self.lp, &call.slot, AbortReason::Cancelled);
        }
        let Call { slot, result } = call;
        match result {
            Some(Err(error)) => slot.fail(&error, &self.work.record),
            None if !slot.is_answered() => {
                let error = self.work.record.failure("the handler panicked");
                return Some(self.answer_instead(&slot, &error, Ending::Failed));
            }
            _ => {}
        }
        let is_pushed = slot.response.borrow().is_pushed();
        match is_pushed {
            true => self.work.wait_for(slot.clone()),
            false => self.work.abandon_body_of_answered_request(&mut self.conn.protocol),
        }
        if slot.is_answered() {
            Some(self.check(Answer { slot, ending: Ending::Answered }))
        } else if slot.is_aborted() {
            self.conn.protocol.abandon_request();
            self.complete(Some(CloseReason::ClientLeft));
            None
        } else {
            let error =
                self.work.record.failure("the handler dropped the request without an answer");
            Some(self.answer_instead(&slot, &error, Ending::Failed))
        }
    }

    /// Goes on with a waiting handler that has answered, let go of its responder, or written more.
    pub fn late_answer(&mut self) -> Option<Answer> {
        if self.state() != State::Handling {
            self.work.collect_pushed_body(&mut self.conn.protocol);
            return None;
        }
        let slot = self.work.slot.take_if(|slot| slot.has_panicked() || !slot.is_pending())?;
        let result = (!slot.has_panicked()).then_some(Ok(()));
        self.answer_of(Call { slot, result })
    }

    /// For a request whose handler was not called.
    pub fn turn_away(&mut self, plan: &Plan) -> Answer {
        self.work.record.keep_headers_of_plan(plan);
        if let Some(error) = plan.refusal() {
            return self.error_answer(error, Ending::Refused);
        }
        self.conn.note_last_answer(self.lp);
        let what = format!("out of time: answering 503 to {} (it never ran)", self.work.record);
        self.shared.outbox.report_cut(self.lp, what);
        self.error_answer(&HttpError::unavailable("the server is shutting down"), Ending::Refused)
    }

    /// 504, for a handler that is out of time. Its abort listeners run after that is encoded.
    pub fn give_up_on_handler(&mut self, why: AbortReason, cause: &'static str) -> Option<Answer> {
        let slot = self.work.slot.take()?;
        self.work.record.stop_waiting_for(self.lp, &slot, why);
        Some(self.answer_instead(&slot, &HttpError::new(504, cause), Ending::TimedOut))
    }

    /// Answers a request that cannot be read to its end, and makes it the last.
    pub fn refuse(&mut self, refusal: Refusal) {
        self.respond(|conn| conn.answer_to_refusal(refusal));
    }

    /// `None` if it is too early or too late for a response.
    pub fn answer_to_refusal(&mut self, refusal: Refusal) -> Option<Answer> {
        self.conn.protocol.close_after(refusal.close_reason());
        if self.conn.handshakes.is_some() {
            self.conn.protocol.finish_closing();
            return None;
        }
        if !self.work.record.is_open {
            self.work.record.head = Default::default();
            self.work.record.open(self.conn.peer, &self.conn.extensions, self.now());
        }
        let error = match refusal.status() {
            503 => HttpError::unavailable(refusal.to_string()),
            status => HttpError::new(status, refusal.to_string()),
        };
        let (ending, why) = match refusal {
            // `Refused` says that the handler never ran, but that of a streamed body has.
            _ if self.work.streamed.is_none() => (Ending::Refused, AbortReason::Cancelled),
            Refusal::ReaderPanicked => (Ending::Failed, AbortReason::Cancelled),
            Refusal::Unfinished => {
                (Ending::Cut(CloseReason::ClientLeft), AbortReason::Disconnected)
            }
            Refusal::UnfinishedAtShutdown => {
                (Ending::Cut(CloseReason::Forced), AbortReason::Shutdown)
            }
            _ => (Ending::Cut(refusal.close_reason()), AbortReason::Cancelled),
        };
        self.work.upload = None;
        self.work.abandon_streamed_body(&mut self.conn.protocol, || error.clone());
        if matches!(self.state(), State::Responding | State::Streaming) {
            self.cut_body(refusal.close_reason());
            return None;
        }
        let Some(slot) = self.work.slot.take() else {
            return Some(self.error_answer(&error, ending));
        };
        self.work.record.stop_waiting_for(self.lp, &slot, why);
        Some(self.answer_instead(&slot, &error, ending))
    }

    /// Without the headers of CORS middleware, say, a browser would not let a page see the error.
    fn answer_instead(&mut self, of: &ResponseSlot, error: &HttpError, ending: Ending) -> Answer {
        self.work.record.kept_headers = of.response.borrow().lines_for_error();
        self.error_answer(error, ending)
    }

    #[cold]
    fn error_answer(&mut self, error: &HttpError, ending: Ending) -> Answer {
        self.work.abandon_streamed_body(&mut self.conn.protocol, || error.clone());
        let slot = ResponseSlot::new(None, &self.shared.outbox, self.key);
        let headers = mem::take(&mut self.work.record.kept_headers);
        slot.response.replace(Response::of_error(error, headers));
        self.check(Answer { slot, ending })
    }

    /// Every response comes here. An error gets its page, and one that cannot be sent is replaced.
    fn check(&mut self, answer: Answer) -> Answer {
        let response = &answer.slot.response;
        // Out of the cell, as the renderer is application code.
        let error = response.borrow_mut().error.take();
        if let Some(error) = error {
            self.render_error(&error, &answer.slot);
        }
        let objection = self.objection_to(&response.borrow());
        let Some((error, ending)) = objection else { return answer };
        let _unsent = response.borrow_mut().source.take();
        self.answer_instead(&answer.slot, &error, ending)
    }

    /// If the renderer panics, the plain text stays.
    #[cold]
    fn render_error(&mut self, error: &HttpError, slot: &ResponseSlot) {
        if let Some(cause) = error.private_cause() {
            log::error!("{}: {}", self.work.record, cause.escape_debug());
        }
        let renderer = self.work.record.error_renderer(&self.shared.error_renderer);
        let Some(ErrorRenderer(render)) = renderer else { return };
        let request = Request::new(&self.work.record.head, Body::UNREAD);
        if let Some(page) = self.lp.protect(|_| render(error, &request)) {
            slot.response.borrow_mut().set_error_page(page);
        }
    }

    fn objection_to(&self, response: &Response) -> Option<(HttpError, Ending)> {
        if let Some(fault) = &response.fault {
            let cause = format!("the response was not valid: {fault}");
            return Some((self.work.record.failure(&cause), Ending::Failed));
        }
        let error = match response.source.as_ref()? {
            BodySource::Upgrade(_) => self.shared.objection_to_upgrade(&self.conn.protocol),
            // Only for GET: its handler has run, and a 503 says that asking again is safe.
            BodySource::Produced { producer, .. }
                if producer.may_last() && self.work.record.is_get() =>
            {
                let is_full = !self.shared.has_place_for_stream();
                is_full.then(|| HttpError::unavailable(NO_PLACE_FOR_STREAM))
            }
            _ => None,
        };
        Some((error?, Ending::Refused))
    }
}
