//! A request's body that does not come with its head: buffered, or given to the handler in pieces.

use std::rc::Rc;
use std::{io, mem};

use super::serve::Call;
use super::state::{ActiveConnection, StreamedUpload, Upload};
use crate::http::response::SMALL_BODY_BYTES;
use crate::http::stream::IncomingBody;
use crate::http::{Body, HttpError, Plan, Request};
use crate::net::clear_for_reuse;
use crate::probe::Event;
use crate::proto::{BodyDecoder, CONTINUE, Framing, Refusal};

/// A connection's share of one turn, when it reads straight into a body.
const BODY_READ_BYTES: usize = 512 * 1024;

/// The most room that is made for a body on the word of its head.
const BODY_RESERVE_BYTES: u64 = 2 * 1024 * 1024;

/// Buffered.
impl ActiveConnection<'_> {
    pub fn begin_upload(
        &mut self,
        plan: Plan,
        framing: Framing,
        expects_continue: bool,
    ) -> Result<bool, Refusal> {
        if plan.refusal().is_some() {
            self.turn_away(&plan);
            return Ok(false);
        }
        if plan.is_streamed() {
            return self.begin_streamed_request(plan, framing, expects_continue);
        }
        let mut loan = None;
        if let Framing::Length(length) = framing {
            plan.check_buffered_size(length, &self.shared.limits)?;
            self.check_room(length)?;
            if let Some((buffer, lent)) = self.shared.recent_bodies.reuse(length as usize) {
                (self.work.body, loan) = (buffer, Some(lent));
            }
        }
        if expects_continue && self.work.input.is_empty() {
            self.work.output.buffer.extend_from_slice(CONTINUE);
        }
        self.conn.protocol.await_body(plan.request_timeout_or(&self.shared.limits));
        self.work.upload = Some(Upload { decoder: BodyDecoder::new(framing), plan, loan });
        self.take_body()
    }

    /// A long run of body data skips the shared buffer, and so a copy.
    pub fn long_run_of_body_ahead(&self) -> Option<u64> {
        let length = self.work.upload.as_ref()?.decoder.data_ahead();
        (length > SMALL_BODY_BYTES as u64 && self.work.input.is_empty()).then_some(length)
    }

    pub fn read_into_body(&mut self, length: u64) -> io::Result<Option<usize>> {
        // Growing in steps would copy what has come so far. Pages cost nothing until they are filled.
        self.work.body.reserve(length.min(BODY_RESERVE_BYTES) as usize);
        let most = length.min(BODY_READ_BYTES as u64) as usize;
        let count = self.conn.transport.receive(&mut self.work.body, most)?;
        if let Some(upload) = &mut self.work.upload {
            upload.decoder.skip_data(count.unwrap_or(0));
        }
        Ok(count)
    }

    /// Adds the input to the body, and calls the handler if that makes it whole.
    pub fn take_body(&mut self) -> Result<bool, Refusal> {
        let Some(mut upload) = self.work.upload.take() else { return Ok(false) };
        let mut input = self.work.input.unread();
        let available = input.len();
        while !input.is_empty() && !upload.decoder.is_done() {
            self.work.body.extend_from_slice(upload.decoder.decode(&mut input)?);
        }
        self.work.input.consume(available - input.len());

        let size = self.work.body.len() as u64;
        let promised = size.saturating_add(upload.decoder.data_ahead());
        upload.plan.check_buffered_size(promised, &self.shared.limits)?;
        // Bytes count when they arrive, not when a head promises them, or a few silent clients could
        // claim the whole budget.
        self.check_room(size - self.work.record.reserved)?;
        self.shared.buffered_bytes += size - mem::replace(&mut self.work.record.reserved, size);

        let is_whole = upload.decoder.is_done();
        if is_whole {
            // First, or the buffer would count twice as it is kept again.
            drop(upload.loan);
            self.call_with_body(&upload.plan);
        } else {
            self.work.upload = Some(upload);
        }
        Ok(is_whole)
    }

    fn call_with_body(&mut self, plan: &Plan) {
        let mut bytes = mem::take(&mut self.work.body);
        let body = match bytes.len() > SMALL_BODY_BYTES {
            true => Body::from(self.shared.recent_bodies.share(mem::take(&mut bytes))),
            false => Body::from(&bytes),
        };
        let call = self.call_handler(body, plan, None);
        clear_for_reuse(&mut bytes);
        self.work.body = bytes;
        self.conn.protocol.end_body();
        self.after_call(call, plan);
    }

    fn call_handler(
        &mut self,
        body: Body,
        plan: &Plan,
        stream: Option<Rc<IncomingBody>>,
    ) -> Option<Call> {
        let request = Request::new(&self.work.record.head, body, self.conn.peer);
        self.lp.emit(Event::HandlerCalled { method: request.method(), target: request.target() });
        let call = self.shared.call(self.lp, &request, plan, self.key, stream);
        self.lp.emit(Event::HandlerReturned);
        call
    }

    /// Whether `bytes` more of request bodies would fit the budget.
    fn check_room(&self, bytes: u64) -> Result<(), Refusal> {
        let total = self.shared.buffered_bytes.saturating_add(bytes);
        (total <= self.shared.limits.max_buffered_bytes).then_some(()).ok_or(Refusal::BuffersFull)
    }
}

/// Streamed.
impl ActiveConnection<'_> {
    /// Calls the handler on the head alone.
    fn begin_streamed_request(
        &mut self,
        plan: Plan,
        framing: Framing,
        expects_continue: bool,
    ) -> Result<bool, Refusal> {
        let decoder = BodyDecoder::new(framing);
        let limit = plan.max_body_bytes_or(&self.shared.limits);
        Refusal::check_body_size(decoder.data_ahead(), limit)?;
        let incoming = IncomingBody::new(&self.shared.outbox, self.key);
        let call = self.call_handler(Body::UNREAD, &plan, Some(incoming.clone()));

        self.conn.protocol.open_body(plan.request_timeout_or(&self.shared.limits));
        let deadline = plan.deadline_or(&self.shared.limits);
        self.work.streamed =
            Some(Box::new(StreamedUpload { decoder, incoming, size: 0, limit, deadline }));
        match call {
            Some(call) if matches!(call.result, Some(Ok(()))) => {
                if expects_continue && self.work.input.is_empty() && !call.slot.is_released() {
                    self.work.output.buffer.extend_from_slice(CONTINUE);
                }
                self.wait_for(call.slot);
                // First, since a body that is all here need not cost an early answer its keep-alive.
                self.stream_body()?;
                self.collect_answer();
            }
            failed => self.after_call(failed, &plan),
        }
        Ok(true)
    }

    /// Gives the handler what has arrived of the body, unless it has paused.
    pub fn stream_body(&mut self) -> Result<(), Refusal> {
        let Some(body) = &mut self.work.streamed else { return Ok(()) };
        let mut input = self.work.input.unread();
        let available = input.len();
        while !input.is_empty() && !body.decoder.is_done() && body.incoming.is_flowing() {
            let data = body.decoder.decode(&mut input)?;
            body.size += data.len() as u64;
            Refusal::check_body_size(body.size, body.limit)?;
            if !data.is_empty() && !body.incoming.deliver(self.lp, data) {
                return Err(Refusal::ReaderPanicked);
            }
        }
        let used = available - input.len();
        self.work.input.consume(used);
        if used > 0 {
            self.conn.protocol.body_moved(self.lp.clock.refresh());
        }
        if let Some(body) = self.work.streamed.take_if(|body| body.decoder.is_done()) {
            self.conn.protocol.close_body(self.now().after_timeout(body.deadline));
            body.incoming.end(Ok(()));
        }
        Ok(())
    }

    /// Whether a handler is ready for input that has already been read.
    pub fn can_stream_body(&self) -> bool {
        let is_flowing =
            |body: &StreamedUpload| body.incoming.is_flowing() && !self.work.input.is_empty();
        self.work.streamed.as_deref().is_some_and(is_flowing)
    }

    /// The rest of a streamed body will not be read, so the request is the connection's last.
    pub fn abandon_streamed_body(&mut self, why: impl FnOnce() -> HttpError) {
        if let Some(body) = self.work.streamed.take() {
            self.conn.protocol.abandon_body();
            body.incoming.end(Err(why()));
        }
    }

    pub fn abandon_body_of_answered_request(&mut self) {
        self.abandon_streamed_body(|| HttpError::new(400, "the request ended before its body did"));
    }
}
