//! A request's body that does not come with its head: buffered, or given to the handler in pieces.

use std::rc::Rc;
use std::{io, mem};

use super::serve::Call;
use super::state::{ActiveConnection, StreamedUpload, Upload};
use crate::http::budget::{Budget, Charge, SMALLEST_SHARE_BYTES, SharedCharge, free_if_empty};
use crate::http::response::SMALL_BODY_BYTES;
use crate::http::stream::IncomingBody;
use crate::http::{Body, HttpError, Plan, Request};
use crate::probe::Event;
use crate::proto::{BodyDecoder, CONTINUE, Framing, Refusal};

/// A connection's share of one turn, when it reads straight into a body.
const BODY_READ_BYTES: usize = 512 * 1024;

/// Buffered.
impl ActiveConnection<'_> {
    #[cold]
    pub fn begin_upload(
        &mut self,
        plan: Plan,
        framing: Framing,
        expects_continue: bool,
    ) -> Result<bool, Refusal> {
        if plan.refusal().is_some() || self.shared.is_forced() {
            self.turn_away(&plan);
            return Ok(false);
        }
        self.keep_headers_of_plan(&plan);
        if plan.is_streamed() {
            return self.begin_streamed_request(plan, framing, expects_continue);
        }
        let (most, reused) = match framing {
            Framing::Length(length) => {
                plan.check_buffered_size(length, &self.shared.limits)?;
                check_room(&self.shared.budget, 0, length)?;
                let reused = self.shared.recent_bodies.reuse(length as usize);
                // Its whole size is charged at once, which is fair only while there is plenty.
                let room = self.shared.budget.room_for_uploads();
                (length, reused.filter(|(buffer, _)| buffer.capacity() as u64 <= room / 2))
            }
            Framing::Chunked => (plan.max_body_bytes_or(&self.shared.limits), None),
        };
        if expects_continue && self.work.input.is_empty() {
            self.work.output.buffer.extend_from_slice(CONTINUE);
        }
        self.conn.protocol.await_body(plan.time_for_request(&self.shared.limits));
        let ((body, _loan), charge) = (reused.unzip(), Charge::new(&self.shared.budget));
        charge.set_upload(body.as_ref().map_or(0, Vec::capacity) as u64);
        let body = body.unwrap_or_else(|| mem::take(&mut self.shared.spare_body));
        let (decoder, pace) = (BodyDecoder::new(framing), plan.pace(&self.shared.limits));
        self.work.upload = Some(Upload { decoder, plan, body, most, pace, charge, _loan });
        self.take_body()
    }

    /// A long run of body data skips the shared buffer, and so a copy. But first the client must
    /// have sent enough to earn the room.
    pub fn can_read_into_body(&mut self) -> bool {
        let Some(upload) = self.work.upload.as_mut().filter(|_| self.work.input.is_empty()) else {
            return false;
        };
        upload.decoder.data_ahead() > SMALL_BODY_BYTES as u64
            && upload.body.capacity() > SMALL_BODY_BYTES
            && upload.charge.budget.room_for_uploads() > SMALL_BODY_BYTES as u64
            && upload.make_room(SMALL_BODY_BYTES).is_ok()
    }

    #[cold]
    pub fn read_into_body(&mut self) -> io::Result<Option<usize>> {
        let Some(Upload { decoder, body, pace, .. }) = &mut self.work.upload else {
            return Ok(None);
        };
        let spare = (body.capacity() - body.len()).min(BODY_READ_BYTES);
        let most = decoder.data_ahead().min(spare as u64) as usize;
        let count = self.conn.transport.receive(body, most)?;
        decoder.skip_data(count.unwrap_or(0));
        self.conn.protocol.keep_pace(*pace, count.unwrap_or(0), self.lp.clock.cached());
        Ok(count)
    }

    /// Adds the input to the body, and calls the handler if that makes it whole.
    pub fn take_body(&mut self) -> Result<bool, Refusal> {
        let Some(upload) = &mut self.work.upload else { return Ok(false) };
        let mut input = self.work.input.unread();
        let available = input.len();
        while !input.is_empty() && !upload.decoder.is_done() {
            let data = upload.decoder.decode(&mut input)?;
            let promised = ((upload.body.len() + data.len()) as u64)
                .saturating_add(upload.decoder.data_ahead());
            upload.plan.check_buffered_size(promised, &self.shared.limits)?;
            upload.make_room(data.len())?;
            upload.body.extend_from_slice(data);
            self.conn.protocol.keep_pace(upload.pace, data.len(), self.lp.clock.cached());
        }
        self.work.input.consume(available - input.len());
        let Some(whole) = self.work.upload.take_if(|upload| upload.decoder.is_done()) else {
            return Ok(false);
        };
        self.call_with_body(whole);
        Ok(true)
    }

    fn call_with_body(&mut self, upload: Upload) {
        let Upload { mut body, plan, charge, _loan, .. } = upload;
        // First, or the buffer would count twice from here on.
        drop((charge, _loan));
        let began = self.now();
        let call = if body.len() > SMALL_BODY_BYTES {
            let body = self.shared.recent_bodies.share(body);
            self.work.record.body_charge = Some(SharedCharge::new(&self.shared.budget, &body));
            self.call_handler(body.into(), &plan, None)
        } else {
            let call = self.call_handler(Body::from(&body), &plan, None);
            body.clear();
            free_if_empty(&mut body);
            self.shared.spare_body = body;
            call
        };
        self.conn.protocol.end_body();
        self.after_call(call, &plan, began);
    }

    fn call_handler(
        &mut self,
        body: Body,
        plan: &Plan,
        stream: Option<Rc<IncomingBody>>,
    ) -> Option<Call> {
        let request = Request::new(&self.work.record.head, body, self.conn.peer);
        self.lp.emit(Event::HandlerCalled { method: request.method(), path: request.path() });
        let call = self.shared.call(self.lp, &request, plan, self.key, stream);
        self.lp.emit(Event::HandlerReturned);
        call
    }
}

impl Upload {
    /// Grows the body's buffer to take `more` bytes.
    ///
    /// Room is made for what has arrived and as much again, not for what a head promises. Otherwise
    /// a few silent clients could claim the whole budget.
    fn make_room(&mut self, more: usize) -> Result<(), Refusal> {
        let (size, needed) = (self.body.len() as u64, (self.body.len() + more) as u64);
        let (budget, held) = (&self.charge.budget, self.charge.bytes());
        if needed > held {
            check_room(budget, held, needed)?;
            let wanted =
                (2 * size).min(self.most).min(held + budget.room_for_uploads()).max(needed);
            // The system may have less memory than the budget allows.
            self.body
                .try_reserve_exact((wanted - size) as usize)
                .map_err(|_| Refusal::BuffersFull)?;
            self.charge.set_upload(wanted);
        }
        Ok(())
    }
}

/// A small body always has room, just as it would have had if it had come with its head.
fn check_room(budget: &Budget, held: u64, needed: u64) -> Result<(), Refusal> {
    if needed > SMALLEST_SHARE_BYTES as u64 && needed - held > budget.room_for_uploads() {
        budget.note_refusal(needed - held);
        return Err(Refusal::BuffersFull);
    }
    Ok(())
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

        self.conn.protocol.open_body(plan.time_for_request(&self.shared.limits));
        let (deadline, pace) =
            (plan.deadline_or(&self.shared.limits), plan.pace(&self.shared.limits));
        let body =
            StreamedUpload { decoder, incoming, size: 0, limit, pace, time_kept: None, deadline };
        self.work.streamed = Some(Box::new(body));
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
            failed => self.after_call(failed, &plan, self.now()),
        }
        Ok(true)
    }

    /// Gives the handler what has arrived of the body, unless it has paused.
    pub fn stream_body(&mut self) -> Result<(), Refusal> {
        self.follow_back_pressure();
        let Some(body) = &mut self.work.streamed else { return Ok(()) };
        let mut input = self.work.input.unread();
        let available = input.len();
        while !input.is_empty() && !body.decoder.is_done() && body.incoming.is_flowing() {
            let data = body.decoder.decode(&mut input)?;
            body.size += data.len() as u64;
            Refusal::check_body_size(body.size, body.limit)?;
            self.conn.protocol.keep_pace(body.pace, data.len(), self.lp.clock.cached());
            if !data.is_empty() && !body.incoming.deliver(self.lp, data) {
                return Err(Refusal::ReaderPanicked);
            }
        }
        let used = available - input.len();
        self.work.input.consume(used);
        if used > 0 {
            self.conn.protocol.body_moved(self.lp.clock.cached());
        }
        if let Some(body) = self.work.streamed.take_if(|body| body.decoder.is_done()) {
            self.conn.protocol.close_body(self.now().after_timeout(body.deadline));
            body.incoming.end(Ok(()));
        }
        Ok(())
    }

    /// Stops the clock of a minimum rate while the handler is not reading, and starts it again after.
    pub fn follow_back_pressure(&mut self) {
        let now = self.now();
        let Some(body) = self.work.streamed.as_mut().filter(|it| it.pace.is_some()) else { return };
        if !body.incoming.is_flowing() {
            body.time_kept.get_or_insert_with(|| self.conn.protocol.stop_pace(now));
        } else if let Some(time_left) = body.time_kept.take() {
            self.conn.protocol.resume_pace(time_left, now);
        }
    }

    /// Whose fault it is that the time for the body has run out.
    pub fn why_body_is_late(&self) -> Refusal {
        match self.work.streamed.as_ref().and_then(|body| body.time_kept) {
            Some(_) => Refusal::BodyNotRead,
            None => Refusal::BodyTooSlow,
        }
    }

    /// Whether a handler is ready for input that has already been read.
    pub fn can_stream_body(&self) -> bool {
        let is_flowing =
            |body: &StreamedUpload| body.incoming.is_flowing() && !self.work.input.is_empty();
        self.work.streamed.as_deref().is_some_and(is_flowing)
    }

    /// The rest of a streamed body will not be read, so the request is the connection's last.
    #[inline(always)]
    pub fn abandon_streamed_body(&mut self, why: impl FnOnce() -> HttpError) {
        if let Some(body) = self.work.streamed.take() {
            self.conn.protocol.abandon_body();
            body.incoming.end(Err(why()));
        }
    }

    #[inline(always)]
    pub fn abandon_body_of_answered_request(&mut self) {
        self.abandon_streamed_body(|| HttpError::new(400, "the request ended before its body did"));
    }
}
