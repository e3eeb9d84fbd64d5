//! From the handler to the output buffer: answers, refusals and completion records.

use std::mem;
use std::rc::Rc;
use std::time::SystemTime;

use super::buffers::clear_for_reuse;
use super::connection::Download;
use super::service::Call;
use super::visit::Visit;
use crate::AbortReason;
use crate::http::reply::{Reply, Source};
use crate::http::ticket::Ticket;
use crate::http::{Completion, Ending, HttpError, Plan};
use crate::proto::{BodyEncoding, CloseReason, Refusal, ResponseHead, Shutdown, State};

impl Visit<'_> {
    /// The usual case, a small answer given at once, and otherwise [`Self::after_any_call`].
    #[inline(always)]
    pub fn after_call(&mut self, call: Option<Call>, plan: &Plan) {
        match call {
            Some(Call { ticket, result: Some(Ok(())), .. }) if ticket.has_simple_answer() => {
                self.encode(&mut ticket.reply.borrow_mut(), Ending::Answered);
                self.service.return_ticket(ticket);
                self.end_response(None);
            }
            other => self.after_any_call(other, plan),
        }
    }

    /// Responds now if the handler has, and otherwise starts to wait. `call` is `None` if the
    /// handler was not called.
    #[inline(never)]
    pub fn after_any_call(&mut self, call: Option<Call>, plan: &Plan) {
        // The shutdown that a fatal error starts will reach the server only after this response.
        if self.lp.is_fatal_noted() && !self.conn.protocol.has_cut_off() {
            self.fix_cut_off();
        }
        let Some(Call { ticket, result, began }) = call else { return self.turn_away(plan) };
        match result {
            Some(Ok(())) => {
                ticket.await_on(self.key);
                self.work.ticket = Some(ticket);
                let deadline = began.after_timeout(plan.deadline_or(&self.service.limits));
                self.conn.protocol.await_answer(deadline);
                self.collect_answer();
            }
            Some(Err(error)) => self.handler_returned(&error, ticket),
            None => self.handler_panicked(ticket),
        }
    }

    /// Goes on with a running handler that has answered, let go of its responder, or written more.
    #[inline(never)]
    pub fn collect_answer(&mut self) {
        if self.state() != State::Handling {
            return self.collect_pushed_body();
        }
        if let Some(ticket) = self.work.ticket.take_if(|it| it.is_answered() || it.is_released()) {
            self.respond_from(ticket);
        }
    }

    #[cold]
    pub fn turn_away(&mut self, plan: &Plan) {
        match plan.refusal() {
            Some(error) => self.respond_with_error(error, Ending::Refused),
            None => {
                self.service.cut_short += 1;
                log::warn!("out of time: answering 503 to {} (it never ran)", self.work.exchange);
                let error = HttpError::unavailable("the server is shutting down");
                self.respond_with_error(&error, Ending::Refused);
            }
        }
    }

    #[cold]
    fn handler_returned(&mut self, error: &HttpError, ticket: Rc<Ticket>) {
        self.stop_waiting_for(&ticket, AbortReason::Cancelled);
        if ticket.is_answered() {
            log::warn!("{} was answered, and then failed: {error}", self.work.exchange);
        }
        if let Some(mut reply) = ticket.answer() {
            reply.set_error(error);
        }
        self.respond_from(ticket);
    }

    #[cold]
    fn handler_panicked(&mut self, ticket: Rc<Ticket>) {
        self.stop_waiting_for(&ticket, AbortReason::Cancelled);
        match ticket.is_answered() {
            true => self.respond_from(ticket),
            false => self.fail("the handler panicked"),
        }
    }

    /// Aborts a handler that is still at work. The shutdown goes on waiting for it.
    pub fn stop_waiting_for(&mut self, ticket: &Ticket, reason: AbortReason) {
        if !ticket.is_released() {
            ticket.orphan(reason, self.lp.guard(format!("the handler of {}", self.work.exchange)));
        }
    }

    /// Answers 504 for a handler that is out of time. Its abort listeners run after that.
    pub fn give_up_on_handler(&mut self, reason: AbortReason, cause: &'static str) {
        if let Some(ticket) = self.work.ticket.take() {
            self.stop_waiting_for(&ticket, reason);
            self.respond_with_error(&HttpError::new(504, cause), Ending::TimedOut);
        }
    }

    fn respond_from(&mut self, ticket: Rc<Ticket>) {
        let is_pushed = ticket.reply.borrow().is_pushed();
        if !is_pushed {
            self.abandon_body_of_answered_request();
        }
        if !ticket.is_answered() {
            return self.responder_dropped(&ticket);
        }
        // Out of its cell, as what follows may run application code.
        let mut reply = ticket.reply.take();
        self.work.ticket = is_pushed.then(|| ticket.clone());
        self.respond_with(&mut reply, Ending::Answered);
        ticket.reply.replace(reply);
        self.service.return_ticket(ticket);
    }

    #[inline(never)]
    fn respond_with(&mut self, reply: &mut Reply, ending: Ending) {
        if let Some(fault) = reply.fault.take() {
            *reply = Reply::default();
            return self.fail(&format!("the response was not valid: {fault}"));
        }
        if let Some(Source::Upgrade(callback)) = reply.source.take_if(|it| it.is_upgrade()) {
            return self.begin_upgrade(&reply.header_lines, callback);
        }
        let encoding = self.encode(reply, ending);
        match reply.source.take().filter(|_| encoding != BodyEncoding::Omitted) {
            Some(Source::Shared(bytes)) => {
                self.work.exchange.bytes = bytes.len() as u64;
                self.work.output.end_with(bytes, self.work.exchange.bytes as usize);
            }
            Some(Source::Produced { producer, .. }) => {
                self.work.download = Some(Download { producer, encoding });
                self.tell_stream_of_drain();
            }
            _ => self.end_any_response(None),
        }
    }

    #[cold]
    fn responder_dropped(&mut self, ticket: &Ticket) {
        if ticket.is_aborted() {
            self.conn.protocol.abandon_request();
            self.complete(Some(CloseReason::ClientLeft));
        } else {
            self.fail("the handler dropped the request without an answer");
        }
    }

    #[cold]
    fn fail(&mut self, cause: &str) {
        log::error!("{}: {cause}", self.work.exchange);
        self.respond_with_error(&HttpError::new(500, cause.to_owned()), Ending::Failed);
    }

    /// Answers a request that cannot be read to its end, and makes it the last.
    #[cold]
    pub fn refuse(&mut self, refusal: Refusal) {
        if !self.work.exchange.is_open {
            self.work.exchange.head = Default::default();
            self.work.exchange.open(self.lp.moment());
        }
        self.work.upload = None;
        clear_for_reuse(&mut self.work.body);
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
        self.respond_with(&mut Reply::of_error(error), ending);
    }

    /// Puts the head, and a small body, in the output.
    #[inline(always)]
    fn encode(&mut self, reply: &mut Reply, ending: Ending) -> BodyEncoding {
        if self.service.shutdown != Shutdown::NotBegun && !self.conn.protocol.has_cut_off() {
            self.fix_cut_off();
        }
        if let Some(cause) = reply.private_cause.take() {
            log::error!("{}: {}", self.work.exchange, cause.escape_debug());
        }
        if reply.closes {
            self.conn.protocol.close_after(CloseReason::HandlerAsked);
        }
        let (opening, now, status) = (&mut self.service.opening, self.lp.moment(), reply.status());
        if opening.needs_date(now) {
            opening.set_date(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), now);
        }
        let (opening, headers) = (opening.lines(status, reply.media_type()), &*reply.header_lines);
        let head = ResponseHead { status, opening, headers, length: reply.length() };
        let encoding = self.conn.protocol.begin_response(&head, &mut self.work.output.buffer);
        self.work.exchange.response = Some((head.status, ending));
        if encoding != BodyEncoding::Omitted {
            self.work.output.buffer.extend_from_slice(&reply.small_body);
            self.work.exchange.bytes = reply.small_body.len() as u64;
        }
        encoding
    }

    #[cold]
    fn fix_cut_off(&mut self) {
        // If the read fails then so will the write, which closes the connection.
        let _ = self.read_into_input();
        self.conn.protocol.fix_cut_off(self.work.input.unread());
    }

    #[inline(never)]
    pub fn end_any_response(&mut self, cut_by: Option<CloseReason>) {
        self.end_streams(AbortReason::Cancelled);
        self.end_response(cut_by);
    }

    #[inline(always)]
    fn end_response(&mut self, cut_by: Option<CloseReason>) {
        self.conn.protocol.end_response();
        self.complete(cut_by);
    }

    /// Ends the request in progress, if there is one, with its completion record.
    #[inline(always)]
    pub fn complete(&mut self, cut_by: Option<CloseReason>) {
        let exchange = &mut self.work.exchange;
        if !mem::take(&mut exchange.is_open) {
            return;
        }
        self.service.release(mem::take(&mut exchange.reserved));
        let (status, answered) = exchange.response.unzip();
        if let Some(tally) = self.service.outbox.tally.get() {
            let nanos = self.lp.moment().nanos_since(exchange.began);
            tally.count_request(status, nanos, self.lp.last_delay_nanos());
        }
        for observer in &mut self.service.observers {
            let record = Completion {
                method: exchange.head.method_name(),
                target: exchange.head.target(),
                peer: self.conn.peer(),
                status,
                bytes: exchange.bytes,
                duration: self.lp.moment().since(exchange.began),
                ending: cut_by.map(Ending::Cut).or(answered).unwrap_or(Ending::Failed),
            };
            self.lp.protect(|lp| observer(lp, &record));
        }
    }
}
