//! One request and its response on one connection.

use std::fmt::Display;
use std::mem;
use std::time::Duration;

use super::ClientErrorKind::{Closed, Malformed, TooLarge, Truncated};
use super::idle::{Kept, is_quiet};
use super::inbound::{BadResponse, ResponseReader};
use super::options::CallOptions;
use super::outbound::OutboundBody;
use super::stream::CallEnds;
use super::{ClientError, ClientLimits, Response};
use crate::Ready;
use crate::event_loop::Watch;
use crate::proto::{CHUNK_FRAMING_BYTES, Framing, LAST_CHUNK, frame_chunk};
use crate::sockets::Transport;
use crate::stream::{self, Charge, OutputQueue};
use crate::util::Moment;

const READ_BYTES: usize = 64 * 1024;

/// With less than this in the output, such as a head, the next piece of a body goes in the same write.
const SMALL_OUTPUT_BYTES: usize = 2048;

/// How long before the server's own `Keep-Alive: timeout=` a connection is given up.
const IDLE_MARGIN: Duration = Duration::from_secs(1);

/// A server skips a body that its application has not read, but only so much of it: gunicorn's limit
/// is 64 KiB. This is the largest request that we count on it to skip.
const SKIPPABLE_BYTES: u64 = 32 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ResponseState {
    Waiting,
    Ended,
}

/// What one read has brought.
pub(super) enum Piece {
    /// With the start of the body.
    Head(Response),
    Body(Vec<u8>),
}

/// What the request's stream is sent as.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    /// With the length that is left.
    Body(Framing),
    /// The bytes of another protocol.
    Raw,
    Nothing,
}

pub(super) struct Exchange {
    transport: Transport,
    /// The head, and then one piece of the stream at a time.
    output: OutputQueue,
    charge: Option<Charge>,
    sending: Sending,
    has_taken: bool,
    reader: ResponseReader,
    /// Of the response, once its head has come.
    status: u16,
    sent_bytes: u64,
    has_sent_fin: bool,
    has_write_failed: bool,
    began: Moment,
    last_moved: Moment,
}

impl Exchange {
    pub fn new(now: Moment, transport: Transport, options: &CallOptions) -> Exchange {
        let (method, limits) = (options.request.method(), options.client.limits());
        let mut reader = ResponseReader::new(method, limits.max_head_bytes, options.max_body_bytes);
        if options.may_switch {
            reader.allow_switch();
        }
        Exchange {
            transport,
            output: options.request.encode(),
            charge: None,
            sending: match options.request.body {
                OutboundBody::Streamed(framing) => Sending::Body(framing),
                OutboundBody::Whole(_) => Sending::Nothing,
            },
            has_taken: false,
            reader,
            status: 0,
            sent_bytes: 0,
            has_sent_fin: false,
            has_write_failed: false,
            began: now,
            last_moved: now,
        }
    }

    pub fn note(&mut self, ready: Ready) {
        self.transport.ready.add(ready);
    }

    /// When the response or the silence timeout ends, whichever is first, and how long that one is.
    pub fn deadline(&self, options: &CallOptions) -> (Moment, Duration) {
        let ending = |start: Moment, timeout| (start.after(timeout), timeout);
        let silence = ending(self.last_moved, options.silence_timeout.unwrap_or(Duration::MAX));
        match self.reader.has_head() {
            true => silence,
            false => silence.min(ending(self.began, options.client.limits().response_timeout)),
        }
    }

    /// Writes what it can. Says whether that was the last of what the application has written.
    pub fn write(&mut self, ends: &CallEnds, now: Moment) -> bool {
        self.refill(ends);
        while self.has_unsent() && (self.transport.ready.writable || self.has_write_failed) {
            self.send(now);
            self.refill(ends);
        }
        let state = &ends.call.state;
        state.output_bytes.set(self.output.len());
        if self.charge.is_none() {
            self.charge = ends.sink.charge().map(|it| Charge::new(it.budget()));
        }
        if self.output.is_empty() {
            // A stream may be quiet for a long time, and should then hold no memory.
            self.output = OutputQueue::default();
        }
        self.charge.iter().for_each(|charge| charge.set(self.output.buffer.capacity() as u64));
        if self.has_unsent() {
            return false;
        }
        if state.is_half_closed.get()
            && self.has_sent_all()
            && !mem::replace(&mut self.has_sent_fin, true)
        {
            self.has_write_failed |= self.transport.finish().is_err();
        }
        mem::take(&mut self.has_taken)
    }

    fn send(&mut self, now: Moment) {
        if self.has_write_failed {
            self.output = OutputQueue::default();
            return;
        }
        match self.transport.send(&mut self.output) {
            Ok(Some(count)) => {
                self.sent_bytes += count as u64;
                self.last_moved = now;
            }
            Ok(None) => {}
            // That decides nothing: the server may have refused the request and closed. The
            // read finds either its answer or the end of the connection.
            Err(_) => (self.has_write_failed, self.transport.ready.readable) = (true, true),
        }
    }

    /// Moves what the application has written to the output, if that is nearly empty.
    fn refill(&mut self, CallEnds { call, sink, .. }: &CallEnds) {
        if self.sending == Sending::Nothing || !self.output.has_room(SMALL_OUTPUT_BYTES) {
            return;
        }
        let (size, out) = (sink.queued_bytes(), &mut self.output.buffer);
        let start = out.len();
        if size > 0 {
            out.reserve_exact(size + CHUNK_FRAMING_BYTES);
            sink.take(out);
            self.has_taken = true;
        }
        let has_ended = sink.flow() == stream::Flow::Ended;
        match &mut self.sending {
            Sending::Body(Framing::Length(left)) => *left -= size as u64,
            Sending::Body(Framing::Chunked) => {
                frame_chunk(out, start);
                out.extend_from_slice(if has_ended { LAST_CHUNK } else { &[] });
            }
            _ if has_ended => call.state.is_half_closed.set(true),
            _ => {}
        }
        if has_ended {
            self.sending = Sending::Nothing;
        }
    }

    fn has_unsent(&self) -> bool {
        !self.output.is_empty() || !self.has_write_failed && self.transport.has_unsent(&self.output)
    }

    pub fn has_sent_all(&self) -> bool {
        matches!(self.sending, Sending::Nothing | Sending::Body(Framing::Length(0)))
            && self.output.is_empty()
    }

    /// One read, of no more than the response's stream has room for.
    pub fn read(
        &mut self,
        CallEnds { call, feed, .. }: &CallEnds,
        options: &CallOptions,
        now: Moment,
    ) -> Result<Option<(Piece, ResponseState)>, ClientError> {
        let most = feed.room(READ_BYTES);
        if !self.transport.ready.readable || most == 0 {
            return Ok(None);
        }
        let (had_head, shared) = (self.reader.has_head(), &options.client.0);
        let mut buffer = shared.read_buffer.take();
        let received = self.receive(&mut buffer, most, &shared.limits);
        call.state.bytes_read.set(call.bytes_read() + buffer.len() as u64);
        shared.read_buffer.set(buffer);
        let Some(state) = received? else { return Ok(None) };
        self.last_moved = now;
        if state == ResponseState::Ended {
            call.state.has_whole_response.set(true);
        }
        if had_head || !self.reader.has_head() {
            return Ok(Some((Piece::Body(mem::take(&mut self.reader.response_mut().body)), state)));
        }
        let response = Response(self.reader.take_response());
        self.status = response.status();
        if self.status == 101 {
            self.sending = Sending::Raw;
            call.state.wake();
        }
        Ok(Some((Piece::Head(response), state)))
    }

    fn receive(
        &mut self,
        buffer: &mut Vec<u8>,
        most: usize,
        limits: &ClientLimits,
    ) -> Result<Option<ResponseState>, ClientError> {
        buffer.clear();
        buffer.reserve(READ_BYTES);
        let read = self.transport.receive(buffer, most);
        let Some(count) = read.map_err(|error| self.ended(&error))? else { return Ok(None) };
        if count == 0 && !self.reader.may_end() {
            return Err(self.ended(&"the connection ended"));
        }
        self.reader.feed(buffer).map_err(|fault| explain(fault, limits))?;
        Ok(Some(if count == 0 || self.reader.is_done() {
            ResponseState::Ended
        } else {
            ResponseState::Waiting
        }))
    }

    /// The connection, if the response is over and the server will take another request.
    pub fn into_reusable(self, watch: Watch, options: &CallOptions, now: Moment) -> Option<Kept> {
        let is_spent = self.has_write_failed || self.has_sent_fin || self.may_hold_body(options);
        let Exchange { mut transport, reader, .. } = self;
        let is_fit = reader.keeps_alive()
            && !options.request.asks_to_close()
            && !is_spent
            && !transport.has_unsent(&Default::default())
            // What the last read may have left will raise no further event.
            && (!transport.ready.readable || is_quiet(&mut transport));
        let limits = options.client.limits();
        let theirs = reader.idle_timeout().map(|it| it.saturating_sub(IDLE_MARGIN).max(it / 2));
        let expires = now.after(theirs.unwrap_or(Duration::MAX).min(limits.idle_timeout));
        let fresh_until = now.after(theirs.unwrap_or(limits.unrepeatable_idle_timeout));
        is_fit.then_some(Kept { transport, watch, expires, fresh_until })
    }

    /// Whether the request's body may still lie unread at the server. That could then close the
    /// connection under the next request, though it has promised not to, or take the body for one.
    /// TCP does not tell what the other end has read, so this goes by the signs.
    fn may_hold_body(&self, options: &CallOptions) -> bool {
        let was_taken = options.request.expects_body() && matches!(self.status, 200..300);
        options.request.has_body() && (!was_taken || self.sent_bytes > SKIPPABLE_BYTES)
    }

    fn ended(&self, cause: &dyn Display) -> ClientError {
        if self.reader.has_begun() { Truncated } else { Closed }.because(cause)
    }
}

fn explain(fault: BadResponse, limits: &ClientLimits) -> ClientError {
    let over = |part, limit| TooLarge.because(format!("its {part} is over {limit} bytes"));
    match fault {
        BadResponse::Malformed(cause) => Malformed.because(cause),
        BadResponse::HeadTooLarge => over("head", limits.max_head_bytes),
        BadResponse::BodyTooLarge => over("body", limits.max_body_bytes),
    }
}
