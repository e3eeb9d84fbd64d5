//! The answers that the server gives by itself, each with its cause.

use std::fmt;

use super::CloseReason;
use super::limits::MAX_HEADERS;

/// Why a request was not read to its end. A number is the limit that it passed, and `Display`
/// gives the body of the response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Malformed(&'static str),
    Unfinished,
    HeadTooSlow,
    BodyTooSlow,
    BodyTooLarge(u64),
    /// It is allowed, but is to be buffered, and the whole budget could not hold it.
    BodyNeverFits(u64),
    TargetTooLong(u64),
    UnknownExpectation,
    HeadTooLarge(u64),
    TooManyHeaders,
    /// Of a streamed body.
    ReaderPanicked,
    BodyNotRead,
    UnknownTransferCoding,
    Connect,
    BuffersFull,
    PlaceNeeded,
    UnsupportedVersion,
    UnfinishedAtShutdown,
}

impl Refusal {
    pub fn status(self) -> u16 {
        match self {
            Refusal::Malformed(_) | Refusal::Unfinished => 400,
            Refusal::HeadTooSlow | Refusal::BodyTooSlow | Refusal::UnfinishedAtShutdown => 408,
            Refusal::BodyTooLarge(_) | Refusal::BodyNeverFits(_) => 413,
            Refusal::TargetTooLong(_) => 414,
            Refusal::UnknownExpectation => 417,
            Refusal::HeadTooLarge(_) | Refusal::TooManyHeaders => 431,
            Refusal::ReaderPanicked => 500,
            Refusal::UnknownTransferCoding | Refusal::Connect => 501,
            Refusal::BuffersFull | Refusal::PlaceNeeded => 503,
            Refusal::BodyNotRead => 504,
            Refusal::UnsupportedVersion => 505,
        }
    }

    /// Each of these ends its connection, as we no longer know where the next request begins.
    pub fn close_reason(self) -> CloseReason {
        match self {
            Refusal::HeadTooSlow => CloseReason::HeadersTimeout,
            Refusal::BodyTooSlow | Refusal::BodyNotRead => CloseReason::RequestTimeout,
            Refusal::UnfinishedAtShutdown => CloseReason::Forced,
            _ => CloseReason::Refused,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut over =
            |what, limit| write!(f, "the request {what} is over the limit of {limit} bytes");
        let cause = match *self {
            Refusal::BodyTooLarge(limit) => return over("body", limit),
            Refusal::BodyNeverFits(limit) => {
                return over("body", limit).and_then(|()| f.write_str(" (MAX_BUFFERED_BYTES)"));
            }
            Refusal::TargetTooLong(limit) => return over("target", limit),
            Refusal::HeadTooLarge(limit) => return over("head", limit),
            Refusal::TooManyHeaders => {
                return write!(f, "there are more than {MAX_HEADERS} headers");
            }
            Refusal::Malformed(cause) => cause,
            Refusal::Unfinished => "the connection ended in the middle of a request",
            Refusal::HeadTooSlow => "the request head did not arrive in time",
            Refusal::BodyTooSlow => "the request body did not arrive in time",
            Refusal::UnknownExpectation => "the only Expect supported is 100-continue",
            Refusal::UnknownTransferCoding => "the only Transfer-Encoding supported is chunked",
            Refusal::ReaderPanicked => "the handler panicked",
            Refusal::BodyNotRead => "the handler stopped reading the request body",
            Refusal::BuffersFull => "the server's buffers are full",
            Refusal::PlaceNeeded => "the request stalled while the server had no connection free",
            Refusal::Connect => "this server opens no tunnels, so CONNECT is not supported",
            Refusal::UnsupportedVersion => "only HTTP/1.1 and HTTP/1.0 are supported",
            Refusal::UnfinishedAtShutdown => {
                "the server shut down before the whole request arrived"
            }
        };
        f.write_str(cause)
    }
}
