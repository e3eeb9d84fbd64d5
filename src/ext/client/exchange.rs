//! One request and its response on one connection.

use std::fmt::Display;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::ClientErrorKind::{Closed, Truncated};
use super::idle::{Kept, is_quiet};
use super::inbound::{Piece, ResponseReader};
use super::outbound::{OutboundBody, OutboundRequest};
use super::{Call, ClientError};
use crate::Loop;
use crate::event_loop::Watch;
use crate::proto::{CHUNK_FRAMING_BYTES, Framing, LAST_CHUNK, frame_chunk};
use crate::sockets::Transport;
use crate::stream::{self, Charge, OutputQueue};
use crate::util::Moment;

const READ_BYTES: usize = 64 * 1024;

/// Then a fast upstream lets the loop's other sockets have their turn.
const READS_PER_TURN: usize = 4;

/// With less than this in the output, such as a head, the next piece of a body goes in the same write.
const SMALL_OUTPUT_BYTES: usize = 2048;

/// How long before the server's own `Keep-Alive: timeout=` a connection is given up.
const IDLE_MARGIN: Duration = Duration::from_secs(1);

/// A server skips a body that its application has not read, but only so much of it: gunicorn's limit
/// is 64 KiB. This is the largest request that we count on it to skip.
const SKIPPABLE_BYTES: u64 = 32 * 1024;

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
    call: Call,
    request: Rc<OutboundRequest>,
    pub transport: Transport,
    /// The head, and then one piece of the stream at a time.
    output: OutputQueue,
    charge: Option<Charge>,
    sending: Sending,
    has_taken: bool,
    reader: ResponseReader,
    sent_bytes: u64,
    has_sent_fin: bool,
    has_write_failed: bool,
    began: Moment,
    last_moved: Moment,
}

impl Exchange {
    pub fn new(
        call: Call,
        request: Rc<OutboundRequest>,
        transport: Transport,
        now: Moment,
    ) -> Exchange {
        Exchange {
            call,
            transport,
            output: request.encode(),
            charge: None,
            sending: match request.body {
                OutboundBody::Streamed(framing) => Sending::Body(framing),
                _ => Sending::Nothing,
            },
            has_taken: false,
            reader: ResponseReader::new(request.clone()),
            request,
            sent_bytes: 0,
            has_sent_fin: false,
            has_write_failed: false,
            began: now,
            last_moved: now,
        }
    }

    /// When the response or the silence timeout ends, whichever is first, and how long that one is.
    pub fn deadline(&self) -> (Moment, Duration) {
        let ending = |start: Moment, timeout| (start.after(timeout), timeout);
        let silence = ending(self.last_moved, self.request.silence_timeout);
        let response = ending(self.began, self.request.host.client.limits.response_timeout);
        if self.reader.has_head() { silence } else { silence.min(response) }
    }

    /// Writes what is waiting, and passes on what has come.
    pub fn advance(&mut self, lp: &mut Loop, watch: Watch) -> Result<(), ClientError> {
        for _ in 0..READS_PER_TURN {
            if self.write(lp.clock.cached()) {
                self.call.tell(lp, |listener, lp| listener.on_writable(lp, &self.call));
            }
            let Some(piece) = self.read()? else { return Ok(()) };
            self.last_moved = lp.clock.cached();
            self.pass_on(lp, piece);
            if self.call.has_whole_response() {
                return Ok(());
            }
            self.call.check_abort(&self.request.signal)?;
        }
        lp.poller.resume(watch);
        Ok(())
    }

    /// Writes what it can. Says whether that was the last of what the application has written.
    fn write(&mut self, now: Moment) -> bool {
        self.refill();
        while self.has_unsent() && (self.transport.ready.writable || self.has_write_failed) {
            self.send(now);
            self.refill();
        }
        let state = &self.call.0;
        state.output_bytes.set(self.output.len());
        if self.charge.is_none() {
            self.charge = state.sink.charge().map(|it| Charge::new(it.budget()));
        }
        if self.output.is_empty() {
            // A stream may be quiet for a long time, and should then hold no memory.
            self.output = OutputQueue::default();
        }
        self.charge.iter().for_each(|charge| charge.set(self.output.buffer.capacity() as u64));
        if self.has_unsent() {
            return false;
        }
        if state.is_half_closed.get() && self.has_sent_all() && !self.has_sent_fin {
            self.has_sent_fin = true;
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
    fn refill(&mut self) {
        if self.sending == Sending::Nothing || !self.output.has_room(SMALL_OUTPUT_BYTES) {
            return;
        }
        let (sink, out) = (&self.call.0.sink, &mut self.output.buffer);
        let (start, size) = (out.len(), sink.queued_bytes());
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
            _ if has_ended => self.call.0.is_half_closed.set(true),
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
    fn read(&mut self) -> Result<Option<Piece>, ClientError> {
        let most = self.call.0.feed.room(READ_BYTES);
        if !self.transport.ready.readable || most == 0 {
            return Ok(None);
        }
        let mut buffer = self.request.host.client.read_buffer.take();
        buffer.clear();
        buffer.reserve(READ_BYTES);
        let piece = self.receive(&mut buffer, most);
        let host = &self.request.host;
        host.bytes_read.set(host.bytes_read.get() + buffer.len() as u64);
        host.client.read_buffer.set(buffer);
        piece
    }

    fn receive(&mut self, buffer: &mut Vec<u8>, most: usize) -> Result<Option<Piece>, ClientError> {
        let read = self.transport.receive(buffer, most);
        let Some(count) = read.map_err(|error| self.ended(&error))? else { return Ok(None) };
        if count == 0 && !self.reader.may_end() {
            return Err(self.ended(&"the connection ended"));
        }
        let piece = self.reader.feed(buffer)?;
        self.call.0.has_whole_response.set(count == 0 || self.reader.is_done());
        Ok(Some(piece))
    }

    fn pass_on(&mut self, lp: &mut Loop, piece: Piece) {
        let call = &self.call;
        match piece {
            Piece::Head(response) => {
                if response.status() == 101 {
                    self.sending = Sending::Raw;
                    call.wake();
                }
                call.tell(lp, |listener, lp| listener.on_response(lp, call, response));
            }
            Piece::Body(data) if !call.0.feed.push(lp, &data) => call.abort(),
            Piece::Body(_) => {}
        }
    }

    /// The connection, if the response is over and the server will take another request.
    pub fn into_reusable(self, watch: Watch, now: Moment) -> Option<Kept> {
        let is_spent = self.has_write_failed || self.has_sent_fin || self.may_hold_body();
        let Exchange { mut transport, reader, request, .. } = self;
        let is_fit = reader.keeps_alive()
            && !request.asks_to_close
            && !is_spent
            && !transport.has_unsent(&Default::default())
            // What the last read may have left will raise no further event.
            && (!transport.ready.readable || is_quiet(&mut transport));
        let limits = &request.host.client.limits;
        let theirs = reader.idle_timeout.map(|it| it.saturating_sub(IDLE_MARGIN).max(it / 2));
        let expires = now.after(theirs.unwrap_or(Duration::MAX).min(limits.idle_timeout));
        let fresh_until = now.after(theirs.unwrap_or(limits.unrepeatable_idle_timeout));
        is_fit.then_some(Kept { transport, watch, expires, fresh_until })
    }

    /// Whether the request's body may still lie unread at the server. That could then close the
    /// connection under the next request, though it has promised not to, or take the body for one.
    /// TCP does not tell what the other end has read, so this goes by the signs.
    fn may_hold_body(&self) -> bool {
        let has_body = !matches!(self.request.body, OutboundBody::Empty);
        let was_taken = self.request.expects_body() && matches!(self.reader.status, 200..300);
        has_body && (!was_taken || self.sent_bytes > SKIPPABLE_BYTES)
    }

    fn ended(&self, cause: &dyn Display) -> ClientError {
        if self.reader.has_begun { Truncated } else { Closed }.because(cause)
    }
}
