//! The states of a connection, every transition between them, and every reason to close.
//!
//! There are three machines: one for the input, one for the output, and one for keep-alive.

use std::fmt;

/// What a connection is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// Accepted, and nothing of a request has arrived. This is not idle: one is on its way.
    New,
    /// Part of what comes before the first request has arrived, such as TLS's handshake.
    Handshaking,
    /// Part of a request's head has arrived.
    Head,
    /// The head is whole, and the body is arriving.
    Body,
    /// The body is still arriving, and the handler takes it as it comes.
    OpenBody,
    /// The handler has been called, and its answer is not encoded yet.
    Handling,
    /// The response's head is encoded, and its body is being produced.
    Responding,
    /// All of the response so far is encoded, and its handler has more to write.
    Streaming,
    /// The response is whole, and the kernel has yet to take all of it.
    Sending,
    /// Between requests.
    Idle,
    /// Would be idle, but the peer has not acknowledged all of the last response.
    Delivering,
    /// FIN is sent, and the peer has not acknowledged all that came before it.
    Closing,
    /// All is delivered. Input is discarded until EOF, since closing on it would send a reset.
    Lingering,
    /// Its socket is closed.
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    HandshakeBegan,
    HandshakeEnded,
    RequestBegan,
    HeadEnded,
    BodyEnded,
    /// The handler takes the body as it arrives.
    BodyOpened,
    /// Such a body is whole, or no more of it will be read.
    BodyClosed,
    /// A response begins before its request has been read.
    Refused,
    ResponseBegan,
    Starved,
    Supplied,
    ResponseEnded,
    /// The client hung up, and the handler let go without an answer.
    Abandoned,
    Written,
    Unacknowledged,
    Acknowledged,
    FinSent,
    Close,
}

/// The state of each direction. Every event goes to both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Directions {
    pub input: State,
    pub output: State,
}

fn input_after(state: State, event: Event) -> Option<State> {
    use {Event::*, State::*};
    Some(match (state, event) {
        (New | Handshaking, HandshakeBegan) => Handshaking,
        (New | Handshaking, HandshakeEnded) => New,
        (New | Idle, RequestBegan) => Head,
        (Head, HeadEnded) => Body,
        (Body, BodyOpened) => OpenBody,
        (Body, BodyEnded) | (OpenBody, BodyClosed) => Idle,
        (New | Head | Body, Refused) | (New, FinSent) => Idle,
        (_, Close) => Closed,
        // These move only the output.
        (Idle | OpenBody, ResponseBegan | Starved | Supplied) => state,
        (Idle, ResponseEnded | Abandoned | Written | Unacknowledged | Acknowledged | FinSent) => {
            state
        }
        _ => return None,
    })
}

fn output_after(state: State, event: Event) -> Option<State> {
    use {Event::*, State::*};
    Some(match (state, event) {
        (Idle, BodyEnded | BodyOpened) => Handling,
        (Handling, ResponseBegan) | (Idle, Refused) => Responding,
        (Responding, Starved) => Streaming,
        (Streaming, Supplied) => Responding,
        (Responding | Streaming, ResponseEnded) | (Handling, Abandoned) => Sending,
        (Sending, Written) | (Delivering, Acknowledged) => Idle,
        // From `Sending` is pipelining: the next request need not wait for the write.
        (Idle | Sending | Delivering, RequestBegan) => Idle,
        (Idle, Unacknowledged) => Delivering,
        (Idle | Delivering, FinSent) => Closing,
        (Closing, Acknowledged) => Lingering,
        (_, Close) => Closed,
        // These move only the input.
        (Idle, HandshakeBegan | HandshakeEnded | HeadEnded) => state,
        (Handling | Responding | Streaming, BodyClosed) => state,
        _ => return None,
    })
}

impl Directions {
    pub const START: Directions = Directions { input: State::New, output: State::Idle };

    /// `None` for an event that cannot happen now.
    #[inline(always)]
    pub fn after(self, event: Event) -> Option<Directions> {
        let (input, output) = (input_after(self.input, event)?, output_after(self.output, event)?);
        Some(Directions { input, output })
    }

    /// The state of the connection as a whole: that of its output, unless that has nothing to do.
    pub fn state(self) -> State {
        if self.output == State::Idle { self.input } else { self.output }
    }

    /// Every step that a connection can take. `Close` is left out, as it can come at any point.
    #[allow(
        dead_code,
        reason = "the docs' test and the trace player draw their diagrams from this"
    )]
    pub fn transitions() -> Vec<(Directions, Event, Directions)> {
        use Event::*;
        let input =
            [HandshakeBegan, HandshakeEnded, RequestBegan, HeadEnded, BodyEnded, BodyOpened];
        let response = [Refused, ResponseBegan, Starved, Supplied, ResponseEnded, Abandoned];
        let rest = [BodyClosed, Written, Unacknowledged, Acknowledged, FinSent];
        let (mut steps, mut reached) = (Vec::new(), vec![Directions::START]);
        let mut index = 0;
        while let Some(&from) = reached.get(index) {
            for event in input.into_iter().chain(response).chain(rest) {
                let Some(to) = from.after(event) else { continue };
                steps.push((from, event, to));
                reached.extend((!reached.contains(&to)).then_some(to));
            }
            index += 1;
        }
        steps
    }
}

impl State {
    pub(crate) const COUNT: usize = State::Closed as usize + 1;

    /// No request is begun, and nothing is left to write.
    pub(crate) fn is_at_rest(self) -> bool {
        matches!(self, State::New | State::Handshaking | State::Idle | State::Delivering)
    }

    /// It is part-way through a request, or the handshake before one, and no handler has run.
    pub(crate) fn is_receiving(self) -> bool {
        matches!(self, State::Handshaking | State::Head | State::Body)
    }

    /// FIN has been sent.
    pub(crate) fn is_winding_down(self) -> bool {
        matches!(self, State::Closing | State::Lingering)
    }
}

/// Whether a further request may follow the present one. It only moves toward `Off`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeepAlive {
    On,
    /// A shutdown has fixed how many responses may follow the next one.
    CutOff(u32),
    Off(CloseReason),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum KeepAliveEvent {
    /// In a shutdown, so many whole requests wait behind the present one.
    RequestsCounted(u32),
    ResponseBegan,
    MustClose(CloseReason),
}

impl KeepAlive {
    pub fn after(self, event: KeepAliveEvent) -> KeepAlive {
        use {KeepAlive::*, KeepAliveEvent::*};
        match (self, event) {
            (On, RequestsCounted(following)) => CutOff(following),
            (CutOff(0), ResponseBegan) => Off(CloseReason::Shutdown),
            (CutOff(following), ResponseBegan) => CutOff(following - 1),
            (On | CutOff(_), MustClose(reason)) => Off(reason),
            _ => self,
        }
    }
}

/// Why a connection was closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CloseReason {
    /// The request said `Connection: close`, or was HTTP/1.0 without keep-alive.
    ClientAsked,
    /// The client closed its side.
    ClientLeft,
    /// A read or write failed, most often because the client reset the connection.
    SocketError,
    /// The response said `Connection: close`, or had no other way to mark its end.
    HandlerAsked,
    /// A request was malformed, over a limit, or answered before its body had been read.
    Refused,
    /// The source of a response's body failed part-way.
    BodyFailed,
    /// A request's head did not arrive in time.
    HeadersTimeout,
    /// A request's body did not arrive in time.
    RequestTimeout,
    /// The client stopped reading its response.
    WriteTimeout,
    /// No further request came in time.
    KeepAliveTimeout,
    /// The socket was handed over to another protocol.
    Upgraded,
    /// The server is shutting down, and the connection's work was done.
    Shutdown,
    /// The server ran out of time to shut down.
    Forced,
    /// It had been idle longest when a newcomer found the server full.
    Evicted,
    /// It held memory that the server was short of, and its client had stalled.
    MemoryLimit,
    /// In a shutdown, its client had stopped reading a response that clients resume by design.
    Stalled,
    /// Its TLS handshake failed.
    HandshakeFailed,
}

impl CloseReason {
    /// Every reason, for a table with a count of each.
    pub const ALL: &[CloseReason] = &[
        CloseReason::ClientAsked,
        CloseReason::ClientLeft,
        CloseReason::SocketError,
        CloseReason::HandlerAsked,
        CloseReason::Refused,
        CloseReason::BodyFailed,
        CloseReason::HeadersTimeout,
        CloseReason::RequestTimeout,
        CloseReason::WriteTimeout,
        CloseReason::KeepAliveTimeout,
        CloseReason::Upgraded,
        CloseReason::Shutdown,
        CloseReason::Forced,
        CloseReason::Evicted,
        CloseReason::MemoryLimit,
        CloseReason::Stalled,
        CloseReason::HandshakeFailed,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            CloseReason::ClientAsked => "client_asked",
            CloseReason::ClientLeft => "client_left",
            CloseReason::SocketError => "socket_error",
            CloseReason::HandlerAsked => "handler_asked",
            CloseReason::Refused => "refused",
            CloseReason::BodyFailed => "body_failed",
            CloseReason::HeadersTimeout => "headers_timeout",
            CloseReason::RequestTimeout => "request_timeout",
            CloseReason::WriteTimeout => "write_timeout",
            CloseReason::KeepAliveTimeout => "keep_alive_timeout",
            CloseReason::Upgraded => "upgraded",
            CloseReason::Shutdown => "shutdown",
            CloseReason::Forced => "forced",
            CloseReason::Evicted => "evicted",
            CloseReason::MemoryLimit => "memory_limit",
            CloseReason::Stalled => "stalled",
            CloseReason::HandshakeFailed => "handshake_failed",
        }
    }
}

const _: () = assert!(CloseReason::ALL.len() == CloseReason::HandshakeFailed as usize + 1);

impl fmt::Display for CloseReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
