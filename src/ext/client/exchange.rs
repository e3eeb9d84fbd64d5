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
        Exchange { transport, reader, has_write_failed: false, began: now, last_moved: now }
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
                Ok(Some(_)) => self.last_moved = now,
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
        if call.take_wish_to_finish() {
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
        if response.status() == 101 {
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
        let Exchange { mut transport, reader, has_write_failed, .. } = self;
        let is_fit = reader.keeps_alive()
            && !options.request.asks_to_close()
            && !has_write_failed
            && !transport.has_unsent(&Default::default())
            // What the last read may have left will raise no further event.
            && (!transport.ready.readable || is_quiet(&mut transport));
        let theirs = reader.idle_timeout().unwrap_or(Duration::MAX);
        let safe = theirs.saturating_sub(IDLE_MARGIN).max(theirs / 2);
        let expires = now.after(safe.min(options.client.limits().idle_timeout));
        is_fit.then_some(Kept { transport, watch, expires })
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
