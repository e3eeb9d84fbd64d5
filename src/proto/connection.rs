//! One connection's protocol state. The caller moves the bytes and tells it what happened.

use std::num::NonZeroU32;
use std::time::Duration;

use super::head::{blank_prefix, is_worth_parsing};
use super::pipeline::count_whole_requests;
use super::state::Event;
use super::{
    BodyEncoding, CloseReason, Head, KnownHost, Limits, Method, Refusal, ResponseHead, State,
    Version,
};
use crate::util::Moment;

/// Up to this much output fits any client's receive window, so it is not worth the system calls
/// of a lingering close.
const SMALL_OUTPUT_BYTES: u16 = 16 * 1024;

/// A lingering close ends after this much silence.
const LINGER_SILENCE: Duration = Duration::from_secs(1);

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
    pub(super) state: State,
    pub(super) since: Moment,
    /// In `Body` and `Handling`, the timeout that the route chose; in `Lingering`, the end of the
    /// silence allowed; in `New`, when the silence began.
    pub(super) limit: Moment,
    /// When output last moved, if some is waiting on the peer.
    pub(super) stalled_since: Moment,
    /// What the kernel last reported as unacknowledged.
    unacknowledged: u32,
    /// Of the head being received: how much has been looked at, and the blank lines before it.
    head_seen: u32,
    blank_bytes: u32,
    /// Once fixed, how many more responses may follow the next one.
    cut_off: Option<u32>,
    /// The route's own write timeout. Small, as every idle connection has room for it.
    pub(super) write_timeout_ms: Option<NonZeroU32>,
    bytes_written: u16,
    /// Keep-alive is a latch: once there is a reason to close, no further request is read.
    close_reason: Option<CloseReason>,
    pub(super) version: Version,
    is_head_request: bool,
    /// The handler has been called while the body is still arriving. `limit` is then the body's.
    pub(super) has_open_body: bool,
    /// The latest response is one whose client asks for the rest by itself if it is cut.
    pub(super) is_resumable: bool,
    /// In `New`, part of a handshake has arrived.
    is_handshaking: bool,
    peer_finished: bool,
    pub(super) had_stray_input: bool,
}

/// Receiving a request.
impl Connection {
    pub fn new(now: Moment) -> Connection {
        Connection {
            state: State::New,
            since: now,
            limit: now,
            stalled_since: Moment::NEVER,
            unacknowledged: 0,
            head_seen: 0,
            blank_bytes: 0,
            cut_off: None,
            write_timeout_ms: None,
            bytes_written: 0,
            close_reason: None,
            version: Version::Http11,
            is_head_request: false,
            has_open_body: false,
            is_resumable: false,
            is_handshaking: false,
            peer_finished: false,
            had_stray_input: false,
        }
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// When the present request began, or else the present state.
    pub fn since(&self) -> Moment {
        self.since
    }

    pub(super) fn on(&mut self, event: Event) {
        match self.state.after(event) {
            Some(next) => self.state = next,
            None => self.impossible(event),
        }
    }

    /// A bug of ours, which in a release build costs this one connection.
    fn impossible(&mut self, event: Event) {
        debug_assert!(false, "{event:?} in {:?}", self.state);
        self.state = State::Closed;
    }

    /// Something that comes before the first request has begun to arrive, such as TLS's handshake.
    pub fn begin_handshake(&mut self) {
        self.is_handshaking = true;
    }

    /// The client could not send its request before `now`, so its grace counts from here.
    pub fn end_handshake(&mut self, now: Moment) {
        (self.is_handshaking, self.limit, self.stalled_since) = (false, now, Moment::NEVER);
    }

    pub fn is_handshaking(&self) -> bool {
        self.is_handshaking
    }

    /// For a connection that has no work: since when its client has had nothing to say.
    pub fn quiet_since(&self) -> Moment {
        if self.state == State::New { self.limit } else { self.since }
    }

    /// Whether the next input would be the start of a request.
    pub fn is_between_requests(&self) -> bool {
        (self.state.is_at_rest() || self.state == State::Sending)
            && self.close_reason.is_none()
            && !self.is_handshaking
    }

    /// Whether no further input will ever be part of a request.
    pub fn is_done_reading(&self) -> bool {
        self.close_reason.is_some() && self.state != State::Body && !self.has_open_body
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
        if self.state != State::Head {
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
        if self.state != State::New {
            self.since = now;
        }
        if self.state == State::Delivering {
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
        self.limit = self.since.after_timeout(timeout);
    }

    pub fn end_body(&mut self) {
        self.on(Event::BodyEnded);
    }

    /// The handler has not answered at once, and has until `deadline`.
    pub fn await_answer(&mut self, deadline: Moment) {
        self.limit = deadline;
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
        self.had_stray_input = true;
        if self.state == State::Lingering {
            self.limit = now.after(LINGER_SILENCE);
        }
    }
}

/// Responding.
impl Connection {
    pub fn has_cut_off(&self) -> bool {
        self.cut_off.is_some()
    }

    /// Settles which requests a shutdown still answers: the present one, and the whole ones in
    /// `waiting`. A fixed number, so that a client that never pauses cannot hold the exit.
    pub fn set_cut_off(&mut self, waiting: &[u8]) {
        // Where the next request starts is not known until a streamed body has ended.
        self.cut_off = Some(if self.has_open_body { 0 } else { count_whole_requests(waiting) });
    }

    /// Appends the head to `out`, and says how to send the body.
    pub fn begin_response(&mut self, head: &ResponseHead, out: &mut Vec<u8>) -> BodyEncoding {
        if self.state != State::Handling {
            // The rest of the request may come or not, so the next could start anywhere.
            self.had_stray_input = true;
            self.close_after(CloseReason::Refused);
        }
        if self.has_open_body {
            // The response may end before its request does, and it would then be too late to say so.
            self.close_after(CloseReason::HandlerAsked);
        }
        match &mut self.cut_off {
            Some(0) => self.close_after(CloseReason::Shutdown),
            Some(following) => *following -= 1,
            None => {}
        }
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
        head.encode(framing, self.version, self.close_reason.is_none(), out);
        self.on(Event::ResponseBegan);
        encoding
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
        if self.state != State::Delivering {
            self.stalled_since = Moment::NEVER;
        }
    }

    /// The kernel takes no more for now, and holds `unacknowledged` bytes.
    pub fn write_blocked(&mut self, unacknowledged: u32, now: Moment) {
        self.note_progress(unacknowledged, now);
    }

    /// The kernel has taken all the output.
    pub fn all_written(&mut self, now: Moment) {
        if self.state == State::Sending {
            self.since = now;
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
        self.close_reason.get_or_insert(reason);
    }

    pub fn close_reason(&self) -> Option<CloseReason> {
        self.close_reason
    }

    /// Whether a plain `close` is safe, as nothing will arrive to turn it into a reset.
    pub fn may_close_abruptly(&self) -> bool {
        self.close_reason == Some(CloseReason::ClientAsked)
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
        match (self.state, unacknowledged) {
            (State::New | State::Idle | State::Lingering, 0) => {}
            (State::Delivering | State::Closing, 0) => {
                (self.since, self.stalled_since) = (now, Moment::NEVER);
                self.limit = now.after(LINGER_SILENCE);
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
        self.close_reason = Some(reason);
        self.on(Event::Close);
    }
}

fn too_large(head: &[u8], limit: u64) -> Refusal {
    match head.is_empty() || head.contains(&b'\n') {
        true => Refusal::HeadTooLarge { limit },
        false => Refusal::TargetTooLong { limit },
    }
}
