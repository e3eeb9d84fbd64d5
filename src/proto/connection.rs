//! One connection's protocol state. The caller moves the bytes and tells it what happened.

use std::num::NonZeroU32;
use std::time::Duration;

use super::head::{blank_prefix, is_worth_parsing};
use super::pipeline::count_whole_requests;
use super::state::{Directions, Event, KeepAlive, KeepAliveEvent};
use super::{
    BodyEncoding, CloseReason, Head, KnownHost, Limits, Method, Refusal, ResponseHead, State,
    Version,
};
use crate::util::Moment;

/// Up to this much output fits any client's receive window, so it is not worth the system calls
/// of a lingering close.
const SMALL_OUTPUT_BYTES: u16 = 16 * 1024;

/// How far the server's shutdown has come. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DrainStage {
    NotBegun,
    /// Each connection answers the requests that it has by its next response, and then closes.
    KeepAliveOff,
    /// Idle connections are closed too, after their grace.
    Draining,
    /// No handler runs any more.
    Forced,
}

#[derive(Debug)]
pub(crate) struct Connection {
    pub(super) directions: Directions,
    keep_alive: KeepAlive,
    /// When the present request began, or else the present state.
    pub(super) since: Moment,
    /// For a connection that has no work: since when its client has had nothing to say.
    pub(super) quiet_since: Moment,
    /// When the request's body must have arrived.
    pub(super) body_due: Moment,
    /// When the handler must have answered.
    pub(super) answer_due: Moment,
    /// When output last moved, if some is waiting on the peer.
    pub(super) stalled_since: Moment,
    /// What the kernel last reported as unacknowledged.
    unacknowledged: u32,
    /// Of the head being received: how much has been looked at, and the blank lines before it.
    head_seen: u32,
    blank_bytes: u32,
    /// The route's own write timeout. Small, as every idle connection has room for it.
    pub(super) write_timeout_ms: Option<NonZeroU32>,
    bytes_written: u16,
    version: Version,
    is_head_request: bool,
    /// The latest response is one whose client asks for the rest by itself if it is cut.
    pub(super) is_resumable: bool,
    peer_finished: bool,
    had_stray_input: bool,
}

/// Receiving a request.
impl Connection {
    pub fn new(now: Moment) -> Connection {
        Connection {
            directions: Directions::START,
            keep_alive: KeepAlive::On,
            since: now,
            quiet_since: now,
            body_due: Moment::NEVER,
            answer_due: Moment::NEVER,
            stalled_since: Moment::NEVER,
            unacknowledged: 0,
            head_seen: 0,
            blank_bytes: 0,
            write_timeout_ms: None,
            bytes_written: 0,
            version: Version::Http11,
            is_head_request: false,
            is_resumable: false,
            peer_finished: false,
            had_stray_input: false,
        }
    }

    pub fn state(&self) -> State {
        self.directions.state()
    }

    pub fn since(&self) -> Moment {
        self.since
    }

    pub fn quiet_since(&self) -> Moment {
        self.quiet_since
    }

    #[inline(always)]
    fn on(&mut self, event: Event) {
        let next = self.directions.after(event);
        debug_assert!(next.is_some(), "{event:?} in {:?}", self.directions);
        // A bug of ours, which in a release build costs this one connection.
        self.directions =
            next.unwrap_or(Directions { input: State::Closed, output: State::Closed });
    }

    pub(super) fn has_open_body(&self) -> bool {
        self.directions.input == State::OpenBody
    }

    /// Something that comes before the first request has begun to arrive, such as TLS's handshake.
    pub fn begin_handshake(&mut self) {
        self.on(Event::HandshakeBegan);
    }

    /// The client could not send its request before `now`, so its grace counts from here.
    pub fn end_handshake(&mut self, now: Moment) {
        (self.quiet_since, self.stalled_since) = (now, Moment::NEVER);
        self.on(Event::HandshakeEnded);
    }

    /// Whether the next input would be the start of a request.
    pub fn is_between_requests(&self) -> bool {
        self.directions.after(Event::RequestBegan).is_some() && self.close_reason().is_none()
    }

    /// Whether no further input will ever be part of a request.
    pub fn is_done_reading(&self) -> bool {
        self.close_reason().is_some()
            && !matches!(self.directions.input, State::Body | State::OpenBody)
    }

    /// The same, or the peer has nothing more to send.
    pub fn is_input_over(&self) -> bool {
        self.is_done_reading() || self.peer_finished
    }

    /// How many bytes of blank lines to drop from `input` before [`read_head`](Self::read_head).
    /// They count toward the size of the head, but alone they do not begin a request.
    pub fn skip_blank_lines(&mut self, input: &[u8], limits: &Limits) -> usize {
        let blank @ 1.. = blank_prefix(input) as u64 else { return 0 };
        let blank = blank.min(limits.max_head_bytes.saturating_sub(self.blank_bytes.into()));
        self.blank_bytes = self.blank_bytes.saturating_add(blank as u32);
        blank as usize
    }

    /// Looks for a head at the start of `input`, which begins a request. After `None`, call it
    /// again with the same bytes and more.
    pub fn read_head<'a>(
        &mut self,
        input: &'a [u8],
        known_host: &mut KnownHost,
        limits: &Limits,
        now: Moment,
    ) -> Result<Option<Head<'a>>, Refusal> {
        if self.state() != State::Head {
            self.begin_request(now);
        }
        let allowed = limits.max_head_bytes.saturating_sub(self.blank_bytes.into());
        let is_at_limit = input.len() as u64 >= allowed;
        let input = if is_at_limit { &input[..allowed as usize] } else { input };
        let seen = std::mem::replace(&mut self.head_seen, input.len() as u32) as usize;
        let should_parse = seen == 0 || is_at_limit || is_worth_parsing(input, seen);
        if should_parse {
            if let Some(head) = Head::parse(input, known_host)? {
                self.end_head(&head);
                return Ok(Some(head));
            }
        }
        if is_at_limit { Err(too_large(input, limits.max_head_bytes)) } else { Ok(None) }
    }

    fn begin_request(&mut self, now: Moment) {
        if self.state() != State::New {
            self.since = now;
        }
        if self.state() == State::Delivering {
            self.stalled_since = Moment::NEVER;
        }
        (self.version, self.is_head_request, self.head_seen) = (Version::Http11, false, 0);
        (self.is_resumable, self.write_timeout_ms) = (false, None);
        self.on(Event::RequestBegan);
    }

    fn end_head(&mut self, head: &Head) {
        (self.version, self.is_head_request) = (head.version, head.method == Method::Head);
        self.blank_bytes = 0;
        if !head.keep_alive {
            self.close_after(CloseReason::ClientAsked);
        }
        self.on(Event::HeadEnded);
    }

    /// The body has not all arrived, and has until `timeout` from the start of the request.
    pub fn await_body(&mut self, timeout: Option<Duration>) {
        self.body_due = self.since.after_timeout(timeout);
    }

    pub fn end_body(&mut self) {
        self.on(Event::BodyEnded);
    }

    /// The handler runs while the body is still arriving.
    pub fn open_body(&mut self) {
        self.on(Event::BodyOpened);
    }

    /// That body is whole. A handler that has yet to answer has until `deadline`.
    pub fn close_body(&mut self, deadline: Moment) {
        self.on(Event::BodyClosed);
        self.await_answer(deadline);
    }

    pub fn abandon_body(&mut self) {
        self.give_up_on_input(Event::BodyClosed);
    }

    /// The rest of the request may come or not, so the next could start anywhere.
    fn give_up_on_input(&mut self, event: Event) {
        self.had_stray_input = true;
        self.close_after(CloseReason::Refused);
        self.on(event);
    }

    /// The handler has not answered at once, and has until `deadline`.
    pub fn await_answer(&mut self, deadline: Moment) {
        self.answer_due = deadline;
    }

    /// EOF. The peer may still be reading, so what it has asked for is still answered.
    pub fn peer_did_finish(&mut self) {
        self.peer_finished = true;
    }

    pub fn has_peer_finished(&self) -> bool {
        self.peer_finished
    }

    /// Input was thrown away, so the peer may be sending more.
    pub fn discarded_input(&mut self, now: Moment) {
        (self.had_stray_input, self.quiet_since) = (true, now);
    }
}

/// Responding.
impl Connection {
    /// Whether nothing has settled yet which request is the last.
    pub fn is_kept_alive(&self) -> bool {
        self.keep_alive == KeepAlive::On
    }

    /// Settles which requests a shutdown still answers: the present one, and the whole ones in
    /// `waiting`. A fixed number, so that a client that never pauses cannot hold the exit.
    pub fn set_cut_off(&mut self, waiting: &[u8]) {
        // Where the next request starts is not known until a streamed body has ended.
        let following = if self.has_open_body() { 0 } else { count_whole_requests(waiting) };
        self.keep_alive = self.keep_alive.after(KeepAliveEvent::RequestsCounted(following));
    }

    /// Appends the head to `out`, and says how to send the body.
    pub fn begin_response(&mut self, head: &ResponseHead, out: &mut Vec<u8>) -> BodyEncoding {
        if self.state() == State::Handling {
            self.on(Event::ResponseBegan);
        } else {
            self.give_up_on_input(Event::Refused);
        }
        if self.has_open_body() {
            // The response may end before its request does, and it would then be too late to say so.
            self.close_after(CloseReason::HandlerAsked);
        }
        self.keep_alive = self.keep_alive.after(KeepAliveEvent::ResponseBegan);
        // A handler for HEAD need not make the body, so having none says nothing of its length.
        let framing = match self.is_head_request && head.has_no_content {
            true => BodyEncoding::Omitted,
            false => head.framing(self.version),
        };
        let has_no_body = self.is_head_request || head.status == 304;
        let encoding = if has_no_body { BodyEncoding::Omitted } else { framing };
        if encoding == BodyEncoding::UntilClose {
            self.close_after(CloseReason::HandlerAsked);
        }
        head.encode(framing, self.version, self.close_reason().is_none(), out);
        encoding
    }

    pub fn can_upgrade(&self) -> bool {
        self.version == Version::Http11 && self.close_reason().is_none()
    }

    /// Appends a 101, after which nothing on the connection is HTTP.
    pub fn begin_upgrade(&mut self, header_lines: &[u8], out: &mut Vec<u8>) {
        let first_lines = b"HTTP/1.1 101 Switching Protocols\r\n";
        for piece in [first_lines, header_lines, b"\r\n"] {
            out.extend_from_slice(piece);
        }
        self.on(Event::ResponseBegan);
    }

    /// The handler has nothing more to write for now.
    pub fn body_starved(&mut self, now: Moment) {
        self.since = now;
        self.on(Event::Starved);
    }

    pub fn body_supplied(&mut self) {
        self.on(Event::Supplied);
    }

    /// A response may fairly be silent while its request is still coming in.
    pub fn body_moved(&mut self, now: Moment) {
        if self.state() == State::Streaming {
            self.since = now;
        }
    }

    pub fn set_resumable(&mut self, is_resumable: bool) {
        self.is_resumable = is_resumable;
    }

    /// A resumable response's client gets its time to read on from here, however long it has paused.
    pub fn drain_began(&mut self, now: Moment) {
        if self.is_resumable && self.is_stalled() {
            self.stalled_since = now;
        }
    }

    pub fn end_response(&mut self) {
        self.on(Event::ResponseEnded);
    }

    /// The request gets no response. Earlier ones are still sent.
    pub fn abandon_request(&mut self) {
        self.close_after(CloseReason::ClientLeft);
        self.on(Event::Abandoned);
    }

    pub fn wrote(&mut self, bytes: usize) {
        let bytes = u16::try_from(bytes).unwrap_or(u16::MAX);
        self.bytes_written = self.bytes_written.saturating_add(bytes);
        // There only TLS writes, and the response is still waiting to be acknowledged.
        if self.state() != State::Delivering {
            self.stalled_since = Moment::NEVER;
        }
    }

    /// The kernel takes no more for now, and holds `unacknowledged` bytes.
    pub fn write_blocked(&mut self, unacknowledged: u32, now: Moment) {
        self.note_progress(unacknowledged, now);
    }

    /// The kernel has taken all the output.
    pub fn all_written(&mut self, now: Moment) {
        if self.state() == State::Sending {
            (self.since, self.quiet_since) = (now, now);
            self.on(Event::Written);
        }
    }

    /// A slow reader frees too little room to make the socket writable, so progress is judged by
    /// what it acknowledges.
    fn note_progress(&mut self, unacknowledged: u32, now: Moment) {
        if self.stalled_since == Moment::NEVER || unacknowledged < self.unacknowledged {
            self.stalled_since = now;
        }
        self.unacknowledged = unacknowledged;
    }
}

/// Closing.
impl Connection {
    /// Makes the present request the last. The first reason given stands.
    pub fn close_after(&mut self, reason: CloseReason) {
        self.keep_alive = self.keep_alive.after(KeepAliveEvent::MustClose(reason));
    }

    pub fn close_reason(&self) -> Option<CloseReason> {
        if let KeepAlive::Off(reason) = self.keep_alive { Some(reason) } else { None }
    }

    /// Whether a plain `close` is safe, as nothing will arrive to turn it into a reset.
    pub fn may_close_abruptly(&self) -> bool {
        self.close_reason() == Some(CloseReason::ClientAsked)
            && !self.had_stray_input
            && self.bytes_written <= SMALL_OUTPUT_BYTES
    }

    pub fn sent_fin(&mut self) {
        self.on(Event::FinSent);
    }

    /// Whether output is waiting on the peer: not yet taken by the kernel, or not acknowledged.
    pub fn is_stalled(&self) -> bool {
        self.stalled_since != Moment::NEVER
    }

    /// When waiting output last moved. `NEVER` if none waits.
    pub fn stalled_since(&self) -> Moment {
        self.stalled_since
    }

    /// Takes the kernel's count of the bytes that the peer has yet to acknowledge.
    pub fn checked_delivery(&mut self, unacknowledged: u32, now: Moment) {
        match (self.state(), unacknowledged) {
            (State::New | State::Handshaking | State::Idle | State::Lingering, 0) => {}
            (State::Delivering | State::Closing, 0) => {
                (self.since, self.quiet_since, self.stalled_since) = (now, now, Moment::NEVER);
                self.on(Event::Acknowledged);
            }
            (State::Idle, _) => {
                self.note_progress(unacknowledged, now);
                self.on(Event::Unacknowledged);
            }
            _ => self.note_progress(unacknowledged, now),
        }
    }

    /// The end of a close whose reason is already given.
    pub fn finish_closing(&mut self) {
        self.on(Event::Close);
    }

    /// An end that cuts short whatever was going on, and so overrides an earlier reason.
    pub fn close_now(&mut self, reason: CloseReason) {
        self.keep_alive = KeepAlive::Off(reason);
        self.on(Event::Close);
    }
}

fn too_large(head: &[u8], limit: u64) -> Refusal {
    match head.is_empty() || head.contains(&b'\n') {
        true => Refusal::HeadTooLarge(limit),
        false => Refusal::TargetTooLong(limit),
    }
}
