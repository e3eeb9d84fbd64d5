//! One request and its response on one connection.

use std::fmt::Display;
use std::mem;
use std::time::Duration;

use super::ClientErrorKind::{Closed, Malformed, TooLarge, Truncated};
use super::call::CallOptions;
use super::idle::{Kept, is_quiet};
use super::{Call, ClientError, ClientLimits, Response};
use crate::Ready;
use crate::event_loop::Watch;
use crate::net::Transport;
use crate::proto::{BadResponse, ResponseReader};
use crate::util::Moment;

const READ_BYTES: usize = 64 * 1024;

/// How long before the server's own `Keep-Alive: timeout=` a connection is given up.
const IDLE_MARGIN: Duration = Duration::from_secs(1);

/// A server skips a body that its application has not read, but only so much of it: gunicorn's limit
/// is 64 KiB. This is the largest request that we count on it to skip.
const SKIPPABLE_BYTES: u64 = 32 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Waiting,
    Ended,
}

/// What one read has brought.
pub(super) enum Piece {
    /// With the start of the body.
    Head(Response),
    Body(Vec<u8>),
}

pub(super) struct Exchange {
    transport: Transport,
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
    pub fn write(&mut self, call: &Call, now: Moment) -> bool {
        let (transport, mut output) = (&mut self.transport, call.output());
        while !self.has_write_failed && transport.ready.writable && transport.has_unsent(&output) {
            match transport.send(&mut output) {
                Ok(Some(count)) => {
                    self.sent_bytes += count as u64;
                    self.last_moved = now;
                }
                Ok(None) => {}
                // That decides nothing: the server may have refused the request and closed. The
                // read finds either its answer or the end of the connection.
                Err(_) => (self.has_write_failed, transport.ready.readable) = (true, true),
            }
        }
        if !self.has_write_failed && transport.has_unsent(&output) {
            return false;
        }
        // A stream may be quiet for a long time, and should then hold no memory.
        *output = Default::default();
        drop(output);
        if call.is_half_closed()
            && call.has_sent_all()
            && !mem::replace(&mut self.has_sent_fin, true)
        {
            self.has_write_failed |= transport.finish().is_err();
        }
        call.take_has_written()
    }

    /// One read, unless there is nothing to read or the application has paused.
    pub fn read(
        &mut self,
        call: &Call,
        options: &CallOptions,
        now: Moment,
    ) -> Result<Option<(Piece, Flow)>, ClientError> {
        if !self.transport.ready.readable || call.is_paused() {
            return Ok(None);
        }
        let (had_head, shared) = (self.reader.has_head(), &options.client.0);
        let mut buffer = shared.read_buffer.take();
        let received = self.receive(&mut buffer, &shared.limits);
        shared.read_buffer.set(buffer);
        let Some(flow) = received? else { return Ok(None) };
        self.last_moved = now;
        if flow == Flow::Ended {
            call.set_has_whole_response();
        }
        if had_head || !self.reader.has_head() {
            return Ok(Some((Piece::Body(mem::take(&mut self.reader.response_mut().body)), flow)));
        }
        let response = Response(self.reader.take_response());
        self.status = response.status();
        if self.status == 101 {
            call.switch_protocol();
        }
        Ok(Some((Piece::Head(response), flow)))
    }

    fn receive(
        &mut self,
        buffer: &mut Vec<u8>,
        limits: &ClientLimits,
    ) -> Result<Option<Flow>, ClientError> {
        buffer.clear();
        buffer.reserve(READ_BYTES);
        let read = self.transport.receive(buffer, READ_BYTES);
        let Some(count) = read.map_err(|error| self.ended(&error))? else { return Ok(None) };
        if count == 0 && !self.reader.may_end() {
            return Err(self.ended(&"the connection ended"));
        }
        self.reader.feed(buffer).map_err(|fault| explain(fault, limits))?;
        Ok(Some(if count == 0 || self.reader.is_done() { Flow::Ended } else { Flow::Waiting }))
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
