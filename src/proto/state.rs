//! The states of a connection, every transition between them, and every reason to close.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// Accepted, and nothing of a request has arrived. This is not idle: one is on its way.
    New,
    /// Part of a request's head has arrived.
    Head,
    /// The head is whole, and the body is arriving.
    Body,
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
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    RequestBegan,
    HeadEnded,
    BodyEnded,
    /// The handler takes the body as it arrives.
    BodyOpened,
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

/// The arrows of the state diagram. `Close` is left out, as it would add one from every state.
#[allow(dead_code, reason = "the docs' test and the trace player draw their diagrams from this")]
pub(super) fn transitions() -> impl Iterator<Item = (State, Event, State)> {
    let from = |state: State| Event::ALL_BUT_CLOSE.map(|it| Some((state, it, state.after(it)?)));
    State::ALL.into_iter().flat_map(from).flatten()
}

impl Event {
    pub const ALL_BUT_CLOSE: [Event; Event::Close as usize] = {
        use Event::*;
        [
            RequestBegan,
            HeadEnded,
            BodyEnded,
            BodyOpened,
            ResponseBegan,
            Starved,
            Supplied,
            ResponseEnded,
            Abandoned,
            Written,
            Unacknowledged,
            Acknowledged,
            FinSent,
        ]
    };
}

impl State {
    pub const ALL: [State; State::COUNT] = {
        use State::*;
        [
            New, Head, Body, Handling, Responding, Streaming, Sending, Idle, Delivering, Closing,
            Lingering, Closed,
        ]
    };

    pub const COUNT: usize = State::Closed as usize + 1;

    /// `None` for an event that cannot happen in this state.
    pub(super) fn after(self, event: Event) -> Option<State> {
        use {Event::*, State::*};
        Some(match (self, event) {
            // From `Sending` is pipelining: the next request need not wait for the write.
            (New | Idle | Delivering | Sending, RequestBegan) => Head,
            (Head, HeadEnded) => Body,
            (Body, BodyEnded | BodyOpened) => Handling,
            // From any state but `Handling` is a refusal.
            (New | Head | Body | Handling, ResponseBegan) => Responding,
            (Responding, Starved) => Streaming,
            (Streaming, Supplied) => Responding,
            (Responding | Streaming, ResponseEnded) => Sending,
            (Handling, Abandoned) => Sending,
            (Sending, Written) => Idle,
            (Idle, Unacknowledged) => Delivering,
            (Delivering, Acknowledged) => Idle,
            (New | Idle | Delivering, FinSent) => Closing,
            (Closing, Acknowledged) => Lingering,
            (_, Close) => Closed,
            _ => return None,
        })
    }

    /// No request is begun, and nothing is left to write.
    pub fn is_at_rest(self) -> bool {
        matches!(self, State::New | State::Idle | State::Delivering)
    }

    /// FIN has been sent.
    pub fn is_winding_down(self) -> bool {
        matches!(self, State::Closing | State::Lingering)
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
    pub(crate) const ALL: [CloseReason; CloseReason::HandshakeFailed as usize + 1] = [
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

impl fmt::Display for CloseReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
