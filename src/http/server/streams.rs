//! A handler that runs beside its bodies: a request's as it arrives, a response's as it is pushed.

use std::rc::Rc;

use super::connection::{Download, Streamed};
use super::receive::check_size;
use super::visit::Visit;
use crate::AbortReason;
use crate::http::reply::Producer;
use crate::http::stream::{Inflow, Outflow};
use crate::http::{Body, HttpError, Plan, Request};
use crate::proto::{BodyDecoder, CONTINUE, CloseReason, Framing, Refusal, Shutdown, State};

/// The request's side.
impl Visit<'_> {
    /// Calls the handler on the head alone.
    #[cold]
    pub fn begin_streamed_request(
        &mut self,
        plan: Plan,
        framing: Framing,
        expects_continue: bool,
    ) -> Result<bool, Refusal> {
        let decoder = BodyDecoder::new(framing);
        let limit = plan.max_body_bytes_or(&self.service.limits);
        check_size(decoder.data_ahead(), limit)?;
        let inflow = Inflow::new(&self.service.outbox, Some(self.key));
        self.service.next_ticket().set_inflow(inflow.clone());
        let head = self.work.exchange.head.text();
        let call = self.service.call(self.lp, &Request::new(&head, &Body::UNREAD, &self.conn.peer));

        self.conn.protocol.open_body(plan.request_timeout_or(&self.service.limits));
        let deadline = plan.deadline_or(&self.service.limits);
        self.work.streamed = Some(Box::new(Streamed { decoder, inflow, size: 0, limit, deadline }));
        match call {
            Some(call) if matches!(call.result, Some(Ok(()))) => {
                if expects_continue && self.work.input.is_empty() && !call.ticket.is_released() {
                    self.work.output.buffer.extend_from_slice(CONTINUE);
                }
                call.ticket.await_on(self.key);
                self.work.ticket = Some(call.ticket);
                // First, since a body that is all here need not cost an early answer its keep-alive.
                self.stream_body()?;
                self.collect_answer();
            }
            failed => self.after_any_call(failed, &plan),
        }
        Ok(true)
    }

    /// Gives the handler what has arrived of the body, unless it has paused.
    #[inline(never)]
    pub fn stream_body(&mut self) -> Result<bool, Refusal> {
        let Some(body) = &mut self.work.streamed else { return Ok(false) };
        let mut input = self.work.input.unread();
        let available = input.len();
        while !input.is_empty() && !body.decoder.is_done() && body.inflow.is_flowing() {
            let data = body.decoder.decode(&mut input)?;
            body.size += data.len() as u64;
            check_size(body.size, body.limit)?;
            if !data.is_empty() && !body.inflow.deliver(self.lp, data) {
                return Err(Refusal::ReaderPanicked);
            }
        }
        let used = available - input.len();
        self.work.input.consume(used);
        if used > 0 {
            self.conn.protocol.body_moved(self.lp.refresh_clock());
        }
        if let Some(body) = self.work.streamed.take_if(|body| body.decoder.is_done()) {
            self.conn.protocol.close_body(self.lp.moment().after_timeout(body.deadline));
            body.inflow.end(Ok(()));
        }
        Ok(false)
    }

    /// Whether a handler is ready for input that has already been read.
    #[inline]
    pub fn can_stream_body(&self) -> bool {
        let is_flowing = |body: &Streamed| body.inflow.is_flowing() && !self.work.input.is_empty();
        self.work.streamed.as_deref().is_some_and(is_flowing)
    }

    /// The rest of a streamed body will not be read, so the request is the connection's last.
    pub fn abandon_streamed_body(&mut self, why: impl FnOnce() -> HttpError) {
        if let Some(body) = self.work.streamed.take() {
            self.conn.protocol.abandon_body();
            body.inflow.end(Err(why()));
        }
    }

    pub fn abandon_body_of_answered_request(&mut self) {
        self.abandon_streamed_body(|| HttpError::new(400, "the request ended before its body did"));
    }
}

/// The response's side.
impl Visit<'_> {
    fn outflow(&self) -> Option<&Rc<Outflow>> {
        match &self.work.download {
            Some(Download { producer: Producer::Pushed(outflow), .. }) => Some(outflow),
            _ => None,
        }
    }

    /// Goes on with a pushed body if its writer has written or ended.
    pub fn collect_pushed_body(&mut self) {
        if self.state() == State::Streaming && self.outflow().is_some_and(|it| it.has_news()) {
            self.conn.protocol.body_supplied();
        }
    }

    pub fn tell_stream_of_drain(&mut self) {
        if self.service.shutdown >= Shutdown::Draining {
            self.outflow().inspect(|outflow| outflow.tell_of_drain());
        }
    }

    /// The response is over, one way or another. So is whatever the handler had open.
    pub fn end_streams(&mut self, reason: AbortReason) {
        self.work.download = None;
        self.abandon_body_of_answered_request();
        if let Some(ticket) = self.work.ticket.take() {
            self.stop_waiting_for(&ticket, reason);
        }
    }

    /// A streamed request has gone wrong after its response began, when it is too late to refuse.
    pub fn cut_response(&mut self, reason: CloseReason) {
        if let Some(Download { encoding, .. }) = self.work.download {
            self.cut_body(encoding, reason);
        }
    }
}
