//! One request, from the socket and back to it: read, parse, route, call, encode, write.

use std::mem;
use std::time::Duration;

use super::answer::Answer;
use super::request_body::{Announced, Arrived, Routed};
use super::state::{ActiveConnection, Shared};
use crate::event_loop::{AbortReason, Ready};
use crate::http::response::BodySource;
use crate::http::{Body, Request};
use crate::probe::Event;
use crate::proto::{BodyEncoding, CloseReason, DrainStage, Refusal, State};
use crate::stream::budget::SMALLEST_SHARE_BYTES;

/// A connection's share of one turn: one read, so many requests, and so many writes.
const READ_BYTES: usize = 64 * 1024;
const REQUESTS_PER_TURN: usize = 32;
const WRITES_PER_TURN: usize = 4;
/// Handlers may be slow, so after this long it begins no further request in the turn.
const TIME_PER_TURN: Duration = Duration::from_millis(2);

/// Back-pressure. With this much input waiting its turn we stop reading, and with this much
/// output unsent we begin no further request; TCP then holds the client back. Like
/// `READ_BYTES`, both shrink when the server is short of memory.
const MAX_READ_AHEAD_BYTES: usize = 16 * 1024;
const MAX_UNSENT_BYTES: usize = 64 * 1024;

impl ActiveConnection<'_> {
    /// The socket is ready: answers the requests that have come, and writes the responses together.
    pub fn serve(&mut self, ready: Ready) {
        self.conn.transport.ready.add(ready);
        let has_shaken_hands = self.conn.handshakes.is_none() || self.shake_hands();
        if has_shaken_hands && self.can_read() && self.read().is_err() {
            self.close_now(CloseReason::SocketError);
        }
        let share_ends = self.now().after(TIME_PER_TURN);
        for _ in 0..REQUESTS_PER_TURN {
            let request = self.parse().and_then(|head| match head {
                Some(head) => self.route(head),
                None => self.take_body(),
            });
            let answer = match request {
                Ok(Some(request)) => self.call(request),
                Ok(None) => break,
                Err(refusal) => self.answer_to_refusal(refusal),
            };
            if let Some(answer) = answer {
                self.encode(answer);
            }
            if self.work.input.is_empty() || self.now() >= share_ends {
                break;
            }
        }
        if self.conn.protocol.is_input_over() {
            self.end_input();
        }
        self.write();
    }

    /// Looks for input that no event has announced yet. Done before any decision that rests on
    /// the client having sent nothing.
    pub fn serve_once_more(&mut self) {
        self.serve(Ready { readable: true, ..Ready::default() });
    }

    /// A callback has answered, or written more of a body.
    pub fn flush(&mut self) {
        self.conn.is_flush_queued = false;
        if let Some(body) = &mut self.work.streamed {
            body.follow_back_pressure(&mut self.conn.protocol, self.lp.clock.cached());
        }
        self.respond(Self::late_answer);
        self.write();
    }

    /// Encodes an answer that does not come from `serve`: a callback's, or one that time has forced.
    pub fn respond(&mut self, find_answer: impl FnOnce(&mut Self) -> Option<Answer>) {
        if let Some(answer) = find_answer(self) {
            self.encode(answer);
        }
    }

    /// Reads once, into the input or straight into a large body.
    #[inline(always)]
    pub fn read(&mut self) -> std::io::Result<()> {
        let (now, conn, work) = (self.now(), &mut *self.conn, &mut *self.work);
        let encrypted = conn.transport.encrypted_bytes_received();
        let upload = work.upload.as_mut().filter(|_| work.input.is_empty());
        let count = match upload
            .and_then(|upload| upload.read_directly(&mut conn.transport, &mut conn.protocol, now))
        {
            Some(result) => result?,
            None => {
                let Shared { read_buffer, budget, .. } = self.shared;
                let most = match &work.streamed {
                    Some(body) => body.incoming.room(READ_BYTES).max(SMALLEST_SHARE_BYTES),
                    None => budget.share(READ_BYTES),
                };
                work.input.read(&mut conn.transport, read_buffer, most)?
            }
        };
        match count {
            Some(0) => conn.protocol.peer_did_finish(),
            None if conn.transport.encrypted_bytes_received() == encrypted => {}
            // Part of a TLS record is progress too.
            Some(_) | None => work.read_at = now,
        }
        Ok(())
    }

    /// Moves the next head from the input to the record, if a request may begin and its head is whole.
    fn parse(&mut self) -> Result<Option<Announced>, Refusal> {
        let (now, may_begin) = (self.now(), self.can_begin_request());
        let (Shared { known_host, limits, budget, .. }, work) =
            (&mut *self.shared, &mut *self.work);
        if may_begin {
            work.input.consume(self.conn.protocol.skip_blank_lines(work.input.unread(), limits));
        }
        if !(may_begin && self.conn.has_input(work) || self.conn.protocol.state() == State::Head) {
            return Ok(None);
        }
        let input = work.input.unread();
        let Some(head) = self.conn.protocol.read_head(input, known_host, limits, now)? else {
            return super::memory::check_room_for_head(budget, input.len()).map(|()| None);
        };
        work.record.open(self.conn.peer, &self.conn.extensions, now);
        work.record.head.fill(&head);
        let body = Announced { framing: head.framing, expects_continue: head.expects_continue };
        work.input.consume(head.len);
        Ok(Some(body))
    }

    /// Asks the handler for its plan. The usual body has come with its head. Any other is an upload,
    /// and `None` means that it has to be waited for.
    fn route(&mut self, announced: Announced) -> Result<Option<Routed>, Refusal> {
        let whole = announced.framing.whole_body(self.work.input.unread());
        let body = whole.map_or(Body::UNREAD, Body::from);
        let request = Request::new(&self.work.record.head, body);
        self.lp.emit(Event::HandlerCalled { method: request.method(), path: request.path() });
        let plan = self.shared.plan(self.lp, &request);
        plan.own_write_timeout().inspect(|&it| self.conn.protocol.set_write_timeout(it));
        match whole.map(<[u8]>::len) {
            Some(size) if plan.needs_no_upload(size, &self.shared.limits) => {
                Ok(Some(Routed { plan, body: Arrived::WithHead(size) }))
            }
            _ => {
                self.lp.emit(Event::HandlerReturned);
                self.begin_upload(plan, announced)
            }
        }
    }

    /// Runs the handler. `None` if it has yet to answer, and the connection waits for it.
    fn call(&mut self, Routed { plan, body }: Routed) -> Option<Answer> {
        let (head, mut began) = (&self.work.record.head, self.work.record.began);
        // For the usual request, the probes hear of its plan and its call as one.
        if !matches!(body, Arrived::WithHead(_)) {
            self.lp.emit(Event::HandlerCalled { method: head.method_name(), path: head.path() });
            began = self.now();
        }
        let request = Request::new(head, body.bytes(self.work.input.unread()));
        let call = self.shared.call(self.lp, &request, &plan, self.key, body.incoming());
        self.lp.emit(Event::HandlerReturned);
        match body {
            Arrived::WithHead(size) => self.work.input.consume(size),
            Arrived::Small(buffer) => self.shared.recent_bodies.keep_small(buffer),
            Arrived::Large(_) => {}
            Arrived::Streamed { body, expects_continue } => {
                return self.open_body(body, expects_continue, call?);
            }
            Arrived::Unread => return Some(self.turn_away(&plan)),
        }
        self.conn.protocol.end_body();
        let Some(call) = call else { return Some(self.turn_away(&plan)) };
        if call.has_succeeded() && call.slot.is_pending() {
            let deadline = plan.deadline_or(&self.shared.limits);
            self.conn.protocol.await_answer(began.after_timeout(deadline));
            self.work.wait_for(call.slot);
            return None;
        }
        self.answer_of(call)
    }

    /// In a shutdown, a connection's first response settles which requests it will still answer:
    /// those that have arrived whole by now. The last of them gets `Connection: close`.
    fn settle_last_request(&mut self) {
        // After a fatal error a shutdown is on its way, though it has not reached the server yet.
        let is_ending =
            self.shared.shutdown != DrainStage::NotBegun || self.lp.unannounced_fatals() > 0;
        if is_ending && self.conn.protocol.is_kept_alive() {
            // If the read fails then so will the write, which closes the connection.
            let _ = self.read();
            self.conn.protocol.set_cut_off(self.work.input.unread());
        }
    }

    /// Puts the head, and a small body, in the output. Any other body follows in `write`.
    fn encode(&mut self, Answer { slot, ending }: Answer) {
        self.settle_last_request();
        let (now, conn, work) = (self.now(), &mut *self.conn, &mut *self.work);
        let mut response = slot.response.borrow_mut();
        let source = response.source.take();
        if let Some(BodySource::Upgrade(upgrade)) = source {
            return work.begin_upgrade(&mut conn.protocol, &mut response, upgrade);
        }
        if response.closes {
            conn.protocol.close_after(CloseReason::HandlerAsked);
        }
        if source.is_some() {
            // An earlier response that is still in the output could not be resumed with it.
            let is_alone = work.record.is_get() && !conn.has_unsent(work);
            conn.protocol.set_resumable(is_alone && response.is_resumable());
        }
        let cache = self.shared.head_cache_at(now);
        let head = response.head(cache, work.record.head.method, source.as_ref());
        let encoding = conn.protocol.begin_response(&head, &mut work.output.buffer);
        work.record.response = Some((head.status, ending));
        if encoding != BodyEncoding::Omitted {
            work.output.buffer.extend_from_slice(&response.small_body);
            work.record.bytes = response.small_body.len() as u64;
        }
        drop(response);
        // An omitted body is dropped first, so that its writer hears of that before the request ends.
        match source.filter(|_| encoding != BodyEncoding::Omitted) {
            Some(source) => work.begin_download(source, encoding, self.shared),
            None => self.end_response(None),
        }
        self.shared.spare_slot = slot.into_spare();
    }

    /// All of the response is in the output, or all that ever will be.
    pub fn end_response(&mut self, cut_by: Option<CloseReason>) {
        self.work.end_streams(self.lp, &mut self.conn.protocol, AbortReason::Cancelled);
        self.conn.protocol.end_response();
        self.complete(cut_by);
    }

    /// Writes until all is written, the socket is full, or this turn's share is used.
    #[inline(always)]
    fn write(&mut self) {
        for _ in 0..WRITES_PER_TURN {
            if !self.can_write() {
                return;
            }
            if self.work.download.is_some() {
                self.produce_body();
            }
            if self.conn.has_unsent(self.work) && self.state() != State::Closed {
                match self.conn.transport.send(&mut self.work.output) {
                    Ok(count) => self.conn.note_write(count, self.now()),
                    Err(_) => self.close_now(CloseReason::SocketError),
                }
            }
            if !self.conn.has_unsent(self.work) && self.work.download.is_none() {
                return self.all_written();
            }
        }
    }

    fn all_written(&mut self) {
        match self.state() {
            State::Closed => return,
            State::Responding if self.work.upgrade.is_some() => {
                // It ends here as far as HTTP goes, and the driver then hands its socket over.
                self.complete(None);
                return self.conn.protocol.close_now(CloseReason::Upgraded);
            }
            // Its large body has only now left the output.
            State::Responding => self.end_response(None),
            _ => {}
        }
        self.conn.protocol.all_written(self.now());
        if self.conn.protocol.is_input_over() {
            self.close_if_done();
        } else if self.shared.is_draining() {
            self.check_delivery();
        }
    }
}

/// What it can do now, and what it has to wait for.
impl ActiveConnection<'_> {
    fn can_read(&self) -> bool {
        self.conn.transport.ready.readable
            && (self.work.input.is_empty()
                || matches!(self.state(), State::Head | State::Body)
                || self.work.input.unread().len() < self.shared.budget.share(MAX_READ_AHEAD_BYTES))
    }

    pub fn can_begin_request(&self) -> bool {
        self.conn.has_input(self.work)
            && self.conn.protocol.is_between_requests()
            && self.work.output.has_room(self.shared.budget.share(MAX_UNSENT_BYTES))
    }

    fn can_write(&self) -> bool {
        match self.state() {
            State::Closed => false,
            State::Responding | State::Sending => self.conn.transport.ready.writable,
            _ => self.conn.transport.ready.writable && self.conn.has_unsent(self.work),
        }
    }

    /// The last step of any work: whatever the connection waits for next, something will wake it.
    pub fn schedule_next(&mut self) {
        self.work.input.give_back(&mut self.shared.read_buffer);
        if self.state() == State::Closed {
            return;
        }
        if self.can_read() || self.can_begin_request() || self.work.can_stream_body() {
            self.lp.poller.resume(self.conn.watch);
        }
        if self.can_write() && !mem::replace(&mut self.conn.is_flush_queued, true) {
            self.shared.outbox.queue_flush(self.key);
        }
        // A flush ends here too, and will see to the deadline.
        if !self.conn.is_flush_queued {
            let Shared { limits, shutdown, .. } = &*self.shared;
            let checked = self.shared.delivery_checked(self.now());
            let deadline = self.conn.protocol.deadline(limits, *shutdown, checked);
            self.lp.poller.wake_by(self.conn.watch, deadline);
        }
    }
}
