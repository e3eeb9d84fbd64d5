//! From the socket to the handler: reading, heads and bodies.

use std::io;
use std::mem::{self, ManuallyDrop};

use super::buffers::clear_for_reuse;
use super::connection::{Connection, Upload};
use super::service::Service;
use super::visit::Visit;
use crate::http::reply::SMALL_BODY_BYTES;
use crate::http::{Body, Plan, Request};
use crate::proto::{BodyDecoder, CONTINUE, CloseReason, Framing, Refusal, State};
use crate::{AbortReason, sys};

/// A connection's share of one turn: one read, and so many requests.
const READ_BYTES: usize = 64 * 1024;
const BODY_READ_BYTES: usize = 512 * 1024;
const REQUESTS_PER_TURN: usize = 32;

/// The most room that is made for a body on the word of its head.
const BODY_RESERVE_BYTES: u64 = 2 * 1024 * 1024;

/// Back-pressure. With this much input waiting its turn we stop reading, and with this much
/// output unsent we begin no further request; TCP then holds the client back.
const MAX_READ_AHEAD_BYTES: usize = 16 * 1024;
const MAX_UNSENT_BYTES: usize = 64 * 1024;

impl Connection {
    /// One read, appended to `buffer`. It keeps track of readiness and of EOF.
    #[inline(always)]
    fn read(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        match self.socket.receive(buffer, most) {
            Ok(0) => {
                self.readable = false;
                self.protocol.peer_did_finish();
                Ok(0)
            }
            Ok(count) => {
                // A FIN that came with the data has had its one event, so read on until EOF.
                self.readable = count == most || self.hung_up || !sys::SHORT_READ_EMPTIES_SOCKET;
                Ok(count)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.readable = false;
                Ok(0)
            }
            Err(error) => Err(error),
        }
    }
}

impl Visit<'_> {
    /// Reads if there is input, and takes the requests in it as far as they can go.
    #[inline(never)]
    pub fn receive(&mut self) {
        if self.conn.readable && self.wants_input() {
            self.read();
        }
        for _ in 0..REQUESTS_PER_TURN {
            if !self.advance() || self.work.input.is_empty() {
                break;
            }
        }
        if self.conn.protocol.is_done_reading() || self.conn.protocol.has_peer_finished() {
            self.end_input();
        }
    }

    /// Looks for input that no event has announced yet. Done before any decision that rests on
    /// the client having sent nothing.
    pub fn receive_once_more(&mut self) {
        self.conn.readable = true;
        self.receive();
    }

    #[inline]
    pub fn wants_input(&self) -> bool {
        matches!(self.state(), State::Head | State::Body)
            || self.work.input.unread().len() < MAX_READ_AHEAD_BYTES
    }

    #[inline]
    pub fn can_begin_request(&self) -> bool {
        !self.work.input.is_empty()
            && self.conn.protocol.is_between_requests()
            && self.work.output.has_room(MAX_UNSENT_BYTES)
    }

    #[inline]
    pub fn read(&mut self) {
        let data_ahead = self.work.upload.as_ref().map_or(0, |upload| upload.decoder.data_ahead());
        let outcome = match data_ahead > SMALL_BODY_BYTES as u64 && self.work.input.is_empty() {
            true => self.read_into_body(data_ahead),
            false => self.read_into_input(),
        };
        if outcome.is_err() {
            self.close_now(CloseReason::SocketError);
        }
    }

    #[inline(always)]
    pub fn read_into_input(&mut self) -> io::Result<()> {
        let shared = &mut self.service.read_buffer;
        self.work.input.give_back(shared);
        shared.clear();
        if self.conn.read(shared, READ_BYTES)? > 0 {
            self.work.input.take_in(shared);
        }
        Ok(())
    }

    /// A long run of body data skips the shared buffer, and so a copy.
    #[inline(never)]
    fn read_into_body(&mut self, data_ahead: u64) -> io::Result<()> {
        let most = data_ahead.min(BODY_READ_BYTES as u64) as usize;
        // Growing in steps would copy what has come so far. Pages cost nothing until they are filled.
        self.work.body.reserve(data_ahead.min(BODY_RESERVE_BYTES) as usize);
        let count = self.conn.read(&mut self.work.body, most)?;
        if let Some(upload) = &mut self.work.upload {
            upload.decoder.skip_data(count);
        }
        Ok(())
    }

    /// Takes one step with the input, and says whether another might follow.
    #[inline(always)]
    fn advance(&mut self) -> bool {
        let step = match self.state() {
            State::Body => self.take_body(),
            state if state == State::Head || self.finds_request() => self.take_head(),
            _ => self.stream_body(),
        };
        step.unwrap_or_else(|refusal| {
            self.refuse(refusal);
            false
        })
    }

    #[inline]
    fn finds_request(&mut self) -> bool {
        self.can_begin_request() && {
            let input = &mut self.work.input;
            input
                .consume(self.conn.protocol.skip_blank_lines(input.unread(), &self.service.limits));
            !input.is_empty()
        }
    }

    /// The usual request is whole in the read buffer, and is handled right there.
    #[inline(always)]
    fn take_head(&mut self) -> Result<bool, Refusal> {
        let (input, now) = (self.work.input.unread(), self.lp.moment());
        let Service { known_host, limits, .. } = self.service;
        let Some(head) = self.conn.protocol.read_head(input, known_host, limits, now)? else {
            return Ok(false);
        };
        self.work.exchange.open(now);
        self.work.exchange.head.set_request_line(&head.text);
        let (framing, expects_continue) = (head.framing, head.expects_continue);
        let Some(body) = framing.whole_body(&input[head.len..]) else {
            self.work.exchange.head.set_headers(&head.text);
            self.work.input.consume(head.len);
            return self.await_body(framing, expects_continue);
        };
        let (length, size) = (head.len + body.len(), body.len() as u64);
        // Borrowed all through, so there is nothing to drop, and no need to look.
        let body = ManuallyDrop::new(Body::from(body));
        let request = ManuallyDrop::new(Request::new(&head.text, &body, &self.conn.peer));
        let plan = self.service.plan(self.lp, &request);
        if plan.is_streamed() {
            self.work.exchange.head.set_headers(&head.text);
            self.work.input.consume(head.len);
            return self.begin_streamed_request(plan, framing, expects_continue);
        }
        let call = match plan.refusal() {
            Some(_) => None,
            None => {
                check_size(size, self.max_buffered_body(&plan))?;
                self.service.call(self.lp, &request)
            }
        };
        self.work.input.consume(length);
        self.conn.protocol.end_body();
        self.after_call(call, &plan);
        Ok(true)
    }

    #[inline(never)]
    fn await_body(&mut self, framing: Framing, expects_continue: bool) -> Result<bool, Refusal> {
        let head = self.work.exchange.head.text();
        let plan = self.service.plan(self.lp, &Request::new(&head, &Body::UNREAD, &self.conn.peer));
        if plan.refusal().is_some() {
            self.turn_away(&plan);
            return Ok(false);
        }
        if plan.is_streamed() {
            return self.begin_streamed_request(plan, framing, expects_continue);
        }
        let mut loan = None;
        if let Framing::Length(length) = framing {
            check_size(length, self.max_buffered_body(&plan))?;
            self.service.check_room(length)?;
            if let Some((buffer, lent)) = self.service.recent_bodies.reuse(length as usize) {
                (self.work.body, loan) = (buffer, Some(lent));
            }
        }
        if expects_continue && self.work.input.is_empty() {
            self.work.output.buffer.extend_from_slice(CONTINUE);
        }
        self.conn.protocol.await_body(plan.request_timeout_or(&self.service.limits));
        self.work.upload = Some(Upload { decoder: BodyDecoder::new(framing), plan, loan });
        self.take_body()
    }

    /// A body that the whole budget could not hold gets 413: a retry would never help.
    fn max_buffered_body(&self, plan: &Plan) -> u64 {
        let limits = &self.service.limits;
        plan.max_body_bytes_or(limits).min(limits.max_buffered_bytes)
    }

    #[inline(never)]
    fn take_body(&mut self) -> Result<bool, Refusal> {
        let Some(mut upload) = self.work.upload.take() else { return Ok(false) };
        let mut input = self.work.input.unread();
        let available = input.len();
        while !input.is_empty() && !upload.decoder.is_done() {
            self.work.body.extend_from_slice(upload.decoder.decode(&mut input)?);
        }
        self.work.input.consume(available - input.len());

        let size = self.work.body.len() as u64;
        let promised = size.saturating_add(upload.decoder.data_ahead());
        check_size(promised, self.max_buffered_body(&upload.plan))?;
        self.service.reserve(size - self.work.exchange.reserved)?;
        self.work.exchange.reserved = size;

        let is_whole = upload.decoder.is_done();
        if is_whole {
            // First, or the buffer would count twice as it is kept again.
            drop(upload.loan);
            self.call_with_stored_request(&upload.plan);
        } else {
            self.work.upload = Some(upload);
        }
        Ok(is_whole)
    }

    fn call_with_stored_request(&mut self, plan: &Plan) {
        let body = match self.work.body.len() > SMALL_BODY_BYTES {
            true => Body::from(self.service.recent_bodies.share(mem::take(&mut self.work.body))),
            false => Body::from(&self.work.body),
        };
        let head = self.work.exchange.head.text();
        let call = self.service.call(self.lp, &Request::new(&head, &body, &self.conn.peer));
        drop(body);
        clear_for_reuse(&mut self.work.body);
        self.conn.protocol.end_body();
        self.after_any_call(call, plan);
    }

    /// No further request will come, by our choice or the peer's.
    #[inline(never)]
    fn end_input(&mut self) {
        if self.conn.protocol.is_done_reading() && !self.work.input.is_empty() {
            // Reading on also frees a client that will not read until its writes have gone.
            self.work.input.discard();
            self.conn.protocol.discarded_input(self.lp.moment());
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
        match &self.work.ticket {
            _ if is_mid_request => {
                self.conn.protocol.close_after(CloseReason::ClientLeft);
                self.refuse(Refusal::Malformed("the connection ended in the middle of a request"));
            }
            // The handler has let go already, and the coming flush will respond.
            Some(ticket) if ticket.is_released() => {}
            Some(ticket) => ticket.abort(AbortReason::Disconnected),
            None => self.close_if_done(),
        }
    }
}

#[inline]
pub(super) fn check_size(size: u64, limit: u64) -> Result<(), Refusal> {
    if size <= limit { Ok(()) } else { Err(Refusal::BodyTooLarge { limit }) }
}
