//! One request, from the socket and back to it: read, parse, route, call, encode, write.
//!
//! Each step calls the next, as far as encode. That happens for every request in the input, and then
//! all their responses are written together.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};
use std::{io, mem};

use super::state::{ActiveConnection, Shared};
use crate::event_loop::{AbortReason, Loop, Ready};
use crate::http::response::{BodySource, Response};
use crate::http::response_slot::ResponseSlot;
use crate::http::stream::IncomingBody;
use crate::http::{Body, Completion, Ending, Handler, HttpError, Plan, Request, Responder};
use crate::probe::{Detail, Event};
use crate::proto::{
    BodyEncoding, CloseReason, DrainStage, Framing, Method, Refusal, ResponseHead, State,
};
use crate::util::{Key, Moment};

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

/// The two ways in.
impl ActiveConnection<'_> {
    /// The socket is ready.
    pub fn serve(&mut self, ready: Ready) {
        self.conn.transport.ready.add(ready);
        self.receive();
        self.send();
    }

    /// A callback has answered, or written more of a body.
    pub fn flush(&mut self) {
        self.conn.is_flush_queued = false;
        self.follow_back_pressure();
        self.collect_answer();
        self.send();
    }
}

/// Read.
impl ActiveConnection<'_> {
    /// Reads if there is input, and takes the requests in it as far as they can go.
    fn receive(&mut self) {
        if self.conn.handshakes.is_some() && !self.shake_hands() {
            return;
        }
        if self.can_read() && self.read().is_err() {
            self.close_now(CloseReason::SocketError);
        }
        let share_ends = self.now().after(TIME_PER_TURN);
        for _ in 0..REQUESTS_PER_TURN {
            match self.parse() {
                Ok(true) if !self.work.input.is_empty() && self.now() < share_ends => continue,
                Ok(_) => {}
                Err(refusal) => self.refuse(refusal),
            }
            break;
        }
        if self.conn.protocol.is_done_reading() || self.conn.protocol.has_peer_finished() {
            self.end_input();
        }
    }

    /// Looks for input that no event has announced yet. Done before any decision that rests on
    /// the client having sent nothing.
    pub fn receive_once_more(&mut self) {
        self.conn.transport.ready.readable = true;
        self.receive();
    }

    fn can_read(&self) -> bool {
        self.conn.transport.ready.readable
            && (matches!(self.state(), State::Head | State::Body)
                || self.work.input.is_empty()
                || self.work.input.unread().len() < self.shared.budget.share(MAX_READ_AHEAD_BYTES))
    }

    #[inline(always)]
    pub fn read(&mut self) -> io::Result<()> {
        let encrypted = self.conn.transport.encrypted_bytes_received();
        let count = if self.can_read_into_body() {
            self.read_into_body()?
        } else {
            let Shared { read_buffer, budget, .. } = self.shared;
            self.work.input.read(&mut self.conn.transport, read_buffer, budget.share(READ_BYTES))?
        };
        match count {
            Some(0) => self.conn.protocol.peer_did_finish(),
            None if self.conn.transport.encrypted_bytes_received() == encrypted => {}
            // Part of a TLS record is progress too.
            Some(_) | None => self.work.read_at = self.now(),
        }
        Ok(())
    }

    /// With TLS, input may have arrived that cannot be read until the rest of its record has.
    pub fn has_input(&self) -> bool {
        !self.work.input.is_empty() || self.conn.transport.holds_input()
    }
}

/// Parse.
impl ActiveConnection<'_> {
    /// Takes one step with the input. Like the functions that it calls, it returns true if that has
    /// dealt with a whole request, so that the next one may be tried.
    fn parse(&mut self) -> Result<bool, Refusal> {
        match self.state() {
            State::Body => self.take_body(),
            state if state == State::Head || self.finds_request() => self.take_head(),
            _ => self.stream_body().map(|()| false),
        }
    }

    pub fn can_begin_request(&self) -> bool {
        self.has_input()
            && self.conn.protocol.is_between_requests()
            && self.work.output.has_room(self.shared.budget.share(MAX_UNSENT_BYTES))
    }

    fn finds_request(&mut self) -> bool {
        if !self.can_begin_request() {
            return false;
        }
        let input = &mut self.work.input;
        input.consume(self.conn.protocol.skip_blank_lines(input.unread(), &self.shared.limits));
        self.has_input()
    }

    fn take_head(&mut self) -> Result<bool, Refusal> {
        let (input, now) = (self.work.input.unread(), self.now());
        let Shared { known_host, limits, .. } = self.shared;
        let Some(head) = self.conn.protocol.read_head(input, known_host, limits, now)? else {
            return self.check_room_for_head().map(|()| false);
        };
        self.work.record.open(&self.conn.extensions, now);
        self.work.record.head.fill(&head);
        let (framing, expects_continue) = (head.framing, head.expects_continue);
        self.work.input.consume(head.len);
        self.route(framing, expects_continue)
    }
}

/// How a handler's call ended.
pub(super) struct Call {
    pub slot: Rc<ResponseSlot>,
    /// `None` after a panic.
    pub result: Option<Result<(), HttpError>>,
}

/// Route and call.
impl ActiveConnection<'_> {
    /// Asks the handler for its plan. The usual body has come with its head, and the handler is
    /// then called right away. Any other is an upload, which has to be waited for.
    fn route(&mut self, framing: Framing, expects_continue: bool) -> Result<bool, Refusal> {
        let whole = framing.whole_body(self.work.input.unread());
        let body = whole.map_or(Body::UNREAD, Body::from);
        let request = Request::new(&self.work.record.head, body, self.conn.peer);
        self.lp.emit(Event::HandlerCalled { method: request.method(), path: request.path() });
        let plan = self.shared.plan(self.lp, &request);
        plan.own_write_timeout().inspect(|&it| self.conn.protocol.set_write_timeout(it));
        let size = whole.map(<[u8]>::len);
        let Some(size) = size.filter(|&size| plan.needs_no_upload(size, &self.shared.limits))
        else {
            self.lp.emit(Event::HandlerReturned);
            return self.begin_upload(plan, framing, expects_continue);
        };
        let call = self.shared.call(self.lp, &request, &plan, self.key, None);
        self.lp.emit(Event::HandlerReturned);
        self.work.input.consume(size);
        self.conn.protocol.end_body();
        self.after_call(call, &plan, self.work.record.began);
        Ok(true)
    }

    /// Responds now if the handler has, and otherwise starts to wait. `call` is `None` if the
    /// handler was not called. Its deadline counts from `began`.
    #[inline(always)]
    pub fn after_call(&mut self, call: Option<Call>, plan: &Plan, began: Moment) {
        let Some(Call { slot, result }) = call else { return self.turn_away(plan) };
        match result {
            Some(Ok(())) if slot.is_pending() => {
                self.wait_for(slot);
                let deadline = plan.deadline_or(&self.shared.limits);
                self.conn.protocol.await_answer(began.after_timeout(deadline));
            }
            Some(Ok(())) => self.respond(slot),
            Some(Err(error)) => self.handler_returned(&error, slot),
            None => self.handler_panicked(slot),
        }
    }

    pub fn wait_for(&mut self, slot: Rc<ResponseSlot>) {
        slot.set_awaited();
        self.work.slot = Some(slot);
    }

    /// Goes on with a waiting handler that has answered, let go of its responder, or written more.
    pub fn collect_answer(&mut self) {
        if self.state() != State::Handling {
            self.collect_pushed_body();
        } else if let Some(slot) = self.work.slot.take_if(|slot| slot.has_panicked()) {
            self.handler_panicked(slot);
        } else if let Some(slot) = self.work.slot.take_if(|slot| !slot.is_pending()) {
            self.respond(slot);
        }
    }
}

/// The only two calls into the application's handler.
impl Shared {
    fn plan(&mut self, lp: &mut Loop, request: &Request) -> Plan {
        if self.is_forced() {
            return Plan::buffer();
        }
        match self.run_handler(lp, |handler, lp| handler.plan(lp, request)) {
            Outcome::Returned(plan) => plan,
            Outcome::DeclaredFatal(_) => Plan::refuse(HttpError::new(500, FATAL_ERROR)),
            Outcome::Panicked => Plan::refuse(HttpError::new(500, "the handler panicked")),
        }
    }

    /// `None` if the plan refuses the request, or no handler may run any more.
    #[inline(always)]
    pub fn call(
        &mut self,
        lp: &mut Loop,
        request: &Request,
        plan: &Plan,
        connection: Key,
        streamed_body: Option<Rc<IncomingBody>>,
    ) -> Option<Call> {
        if plan.refusal().is_some() || self.is_forced() {
            return None;
        }
        let slot = ResponseSlot::new(self.spare_slot.take(), &self.outbox, connection);
        streamed_body.into_iter().for_each(|body| slot.set_request_body(body));
        if let headers @ [_, ..] = plan.headers() {
            slot.response.borrow_mut().add_defaults(headers);
        }
        let res = Responder::new(&slot);
        let result = match self.run_handler(lp, |handler, lp| handler.call(lp, request, res)) {
            Outcome::Returned(result) => Some(result),
            // An answer already given stands, as it does after a panic.
            Outcome::DeclaredFatal(result) if slot.is_answered() => Some(result),
            Outcome::DeclaredFatal(_) => Some(Err(HttpError::new(500, FATAL_ERROR))),
            Outcome::Panicked => None,
        };
        Some(Call { slot, result })
    }

    #[inline(always)]
    fn run_handler<T>(
        &mut self,
        lp: &mut Loop,
        code: impl FnOnce(&mut dyn Handler, &mut Loop) -> T,
    ) -> Outcome<T> {
        let fatals = lp.unannounced_fatals();
        match lp.protect(|lp| code(&mut *self.handler, lp)) {
            Some(value) if lp.unannounced_fatals() > fatals => Outcome::DeclaredFatal(value),
            Some(value) => Outcome::Returned(value),
            None => Outcome::Panicked,
        }
    }
}

enum Outcome<T> {
    Returned(T),
    /// It returned, but had called `Loop::fatal`.
    DeclaredFatal(T),
    Panicked,
}

const FATAL_ERROR: &str = "the handler met a fatal error";

/// Encode.
impl ActiveConnection<'_> {
    /// Sends what the handler has left in `slot`.
    #[inline(always)]
    pub fn respond(&mut self, slot: Rc<ResponseSlot>) {
        let is_pushed = slot.response.borrow().is_pushed();
        match is_pushed {
            true => self.wait_for(slot.clone()),
            false => self.abandon_body_of_answered_request(),
        }
        match slot.is_answered() {
            true => self.respond_with(&slot.response, Ending::Answered),
            false => self.responder_dropped(&slot),
        }
        self.shared.spare_slot = slot.into_spare();
    }

    /// Every response goes through here, the server's own too.
    pub fn respond_with(&mut self, response: &RefCell<Response>, ending: Ending) {
        // Out of the cell, as what follows may run application code.
        let error = response.borrow_mut().error.take();
        error.inspect(|error| self.render_error(error, response));
        let source = response.borrow_mut().source.take();
        let fault = response.borrow_mut().fault.take();
        if let Some(fault) = fault {
            self.fail(response, &format!("the response was not valid: {fault}"));
        } else if let Some(source) = source {
            self.respond_from(source, response, ending);
        } else {
            self.encode(&response.borrow(), None, ending);
            self.end_response(None);
        }
    }

    /// Puts the head, and a small body, in the output.
    pub fn encode(
        &mut self,
        response: &Response,
        source: Option<&BodySource>,
        ending: Ending,
    ) -> BodyEncoding {
        self.decide_on_keep_alive(response);
        let (now, status, small_body) = (self.now(), response.status(), &response.small_body);
        let is_head = self.work.record.head.method == Method::Head;
        let cache = &mut self.shared.head_cache;
        if cache.needs_date(now) {
            cache.set_date(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), now);
        }
        let head = ResponseHead {
            status,
            first_lines: cache.lines(status, response.media_type()),
            headers: &response.header_lines,
            length: match (source, response.declared_length) {
                (_, declared) if status == 304 => declared,
                (Some(source), _) => source.length(),
                (None, Some(length)) if small_body.is_empty() && is_head => Some(length),
                (None, _) => Some(small_body.len() as u64),
            },
            has_no_content: response.has_no_content(),
        };
        let encoding = self.conn.protocol.begin_response(&head, &mut self.work.output.buffer);
        self.work.record.response = Some((status, ending));
        if encoding != BodyEncoding::Omitted {
            self.work.output.buffer.extend_from_slice(small_body);
            self.work.record.bytes = small_body.len() as u64;
        }
        encoding
    }

    /// In a shutdown, a connection's first response settles which requests it will still answer:
    /// those that have arrived whole by now. The last of them gets `Connection: close`.
    fn decide_on_keep_alive(&mut self, response: &Response) {
        // After a fatal error a shutdown is on its way, though it has not reached the server yet.
        let is_ending =
            self.shared.shutdown != DrainStage::NotBegun || self.lp.unannounced_fatals() > 0;
        if is_ending && !self.conn.protocol.has_cut_off() {
            // If the read fails then so will the write, which closes the connection.
            let _ = self.read();
            self.conn.protocol.set_cut_off(self.work.input.unread());
        }
        if response.closes {
            self.conn.protocol.close_after(CloseReason::HandlerAsked);
        }
    }

    /// All of the response is in the output, or all that ever will be.
    #[inline(always)]
    pub fn end_response(&mut self, cut_by: Option<CloseReason>) {
        self.end_streams(AbortReason::Cancelled);
        self.conn.protocol.end_response();
        self.complete(cut_by);
    }

    /// Ends the request in progress, if there is one, with its completion record.
    #[inline(always)]
    pub fn complete(&mut self, cut_by: Option<CloseReason>) {
        let record = &mut self.work.record;
        if !mem::take(&mut record.is_open) {
            return;
        }
        record.body_charge = None;
        let (status, answered) = record.response.unzip();
        let (method, target) = (record.head.method_name(), &*record.head.target);
        let ending = cut_by.map(Ending::Cut).or(answered).unwrap_or(Ending::Failed);
        let duration = self.lp.clock.cached().since(record.began);
        if self.lp.probes.want(Detail::Everything) {
            let (slot, path, ending) = (self.conn.watch.slot(), record.head.path(), ending.name());
            self.lp.emit(Event::RequestEnded { slot, method, path, status, ending, duration });
        }
        let has_extensions = record.head.has_extensions();
        let id = if has_extensions { record.head.id() } else { None };
        let completion = Completion {
            method,
            target,
            peer: self.conn.peer(),
            status,
            bytes: record.bytes,
            duration,
            ending,
            id: id.as_deref(),
            has_extensions,
        };
        completion.lend_extensions(&record.head, || {
            self.shared.outbox.tell_observers(self.lp, &completion);
        });
        record.clear();
    }
}

/// Write.
impl ActiveConnection<'_> {
    /// Writes until all is written, the socket is full, or this turn's share is used.
    #[inline(always)]
    fn send(&mut self) {
        for _ in 0..WRITES_PER_TURN {
            if !self.can_write() {
                return;
            }
            if self.work.download.is_some() {
                self.produce_body();
            }
            if self.has_unsent() && self.state() != State::Closed {
                let result = self.conn.transport.send(&mut self.work.output);
                self.note_write(result);
            }
            if !self.has_unsent() && self.work.download.is_none() {
                return self.all_written();
            }
        }
    }

    fn can_write(&self) -> bool {
        match self.state() {
            State::Closed => false,
            State::Responding | State::Sending => self.conn.transport.ready.writable,
            _ => self.conn.transport.ready.writable && self.has_unsent(),
        }
    }

    pub fn has_unsent(&self) -> bool {
        self.conn.transport.has_unsent(&self.work.output)
    }

    #[inline(always)]
    pub fn note_write(&mut self, result: io::Result<Option<usize>>) {
        match result {
            Ok(Some(count)) => self.conn.protocol.wrote(count),
            Ok(None) => {
                self.conn.protocol.write_blocked(self.conn.transport.queued(), self.now());
            }
            Err(_) => self.close_now(CloseReason::SocketError),
        }
    }

    #[inline(always)]
    fn all_written(&mut self) {
        match self.state() {
            State::Closed => return,
            State::Responding if self.work.upgrade.is_some() => return self.leave_http(),
            // Its large body has only now left the output.
            State::Responding => self.end_response(None),
            _ => {}
        }
        self.conn.protocol.all_written(self.now());
        if self.conn.protocol.is_done_reading() || self.conn.protocol.has_peer_finished() {
            self.close_if_done();
        } else if self.shared.is_draining() {
            self.check_delivery();
        }
    }

    /// The last step of any work: whatever the connection waits for next, something will wake it.
    pub fn schedule_next(&mut self) {
        self.work.input.give_back(&mut self.shared.read_buffer);
        if self.state() == State::Closed {
            return;
        }
        if self.can_read() || self.can_begin_request() || self.can_stream_body() {
            self.lp.poller.resume(self.conn.watch);
        }
        if self.can_write() && !mem::replace(&mut self.conn.is_flush_queued, true) {
            self.shared.outbox.queue_flush(self.key);
        }
        // A flush ends here too, and will see to the deadline.
        if !self.conn.is_flush_queued {
            let Shared { limits, shutdown, .. } = &*self.shared;
            let deadline = self.conn.protocol.deadline(limits, *shutdown, self.delivery_checked());
            self.lp.poller.wake_by(self.conn.watch, deadline);
        }
    }
}
