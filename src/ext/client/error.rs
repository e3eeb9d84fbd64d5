//! Why a call failed.

use std::error::Error;
use std::fmt;

use crate::stream::StreamError;
use crate::{AbortReason, HttpError};

/// The cause of a [`ClientError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClientErrorKind {
    /// The URL, the method or a header is not valid.
    InvalidRequest,
    /// The URL is `https`, and the crate was built without its `tls` feature.
    TlsUnavailable,
    /// The host has [`max_calls_per_host`](super::ClientLimits::max_calls_per_host) in progress.
    TooManyCalls,
    /// The name has no address, or there is no way to look it up without blocking the loop.
    Dns,
    /// Every address refused the connection or could not be reached.
    Connect,
    /// The [`connect_timeout`](super::ClientLimits::connect_timeout) passed.
    ConnectTimeout,
    /// The TLS handshake failed, as it does for a certificate that is not trusted.
    Tls,
    /// The [`response_timeout`](super::ClientLimits::response_timeout) passed.
    ResponseTimeout,
    /// The [`total_timeout`](super::ClientLimits::total_timeout) passed.
    TotalTimeout,
    /// The connection ended before any of the response came. The request may have run.
    Closed,
    /// The connection ended in the middle of the response.
    Truncated,
    /// The response is not valid HTTP/1.1 or 1.0, or not the JSON that it was read as.
    Malformed,
    /// The response's head or body is over its limit.
    TooLarge,
    /// The call's abort signal fired.
    Aborted(AbortReason),
}

impl ClientErrorKind {
    fn summary(self) -> &'static str {
        match self {
            Self::InvalidRequest => "the request to the upstream is not valid",
            Self::TlsUnavailable => "https is not built in",
            Self::TooManyCalls => "too many calls to the upstream are in progress",
            Self::Dns => "cannot resolve the upstream's name",
            Self::Connect => "cannot connect to the upstream",
            Self::ConnectTimeout => "connecting to the upstream timed out",
            Self::Tls => "TLS with the upstream failed",
            Self::ResponseTimeout => "the upstream did not answer in time",
            Self::TotalTimeout => "the call to the upstream did not finish in time",
            Self::Closed => "the upstream closed the connection without answering",
            Self::Truncated => "the upstream's response was cut short",
            Self::Malformed => "the upstream's response is not valid",
            Self::TooLarge => "the upstream's response is too large",
            Self::Aborted(_) => "the call to the upstream was aborted",
        }
    }

    pub(super) fn because(self, detail: impl fmt::Display) -> ClientError {
        ClientError::new(self, &detail)
    }
}

/// A call that got no whole response. A response with any status, 500 too, is not an error.
///
/// Its text is for the log: it names the call, without its query, and the cause.
#[derive(Clone, Debug)]
pub struct ClientError {
    kind: ClientErrorKind,
    text: String,
    pub(super) is_shortage: bool,
}

impl ClientError {
    fn new(kind: ClientErrorKind, detail: &dyn fmt::Display) -> ClientError {
        HttpError::register(|error: &ClientError| error.to_http().because(error.to_string()));
        ClientError { kind, text: format!("{}: {detail}", kind.summary()), is_shortage: false }
    }

    /// What went wrong.
    pub fn kind(&self) -> ClientErrorKind {
        self.kind
    }

    /// Whether no socket could be made, as this process is short of descriptors or memory. The server
    /// has then seen nothing of the request.
    pub fn is_shortage(&self) -> bool {
        self.is_shortage
    }

    /// What to tell your own client: 504 for a timeout or a forced exit, 500 for a request that could not be
    /// made, and otherwise 502. The message gives the kind of failure, and no name or address.
    ///
    /// `?` in a handler does the same, and logs the rest.
    pub fn to_http(&self) -> HttpError {
        use ClientErrorKind::*;
        let status = match self.kind {
            ConnectTimeout | ResponseTimeout | TotalTimeout => 504,
            Aborted(AbortReason::TimedOut | AbortReason::Shutdown) => 504,
            InvalidRequest | TlsUnavailable => 500,
            _ => 502,
        };
        HttpError::new(status, self.kind.summary())
    }

    pub(super) fn in_call(self, call: &str) -> ClientError {
        ClientError { text: format!("{call}: {self}"), ..self }
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Error for ClientError {}

impl StreamError for ClientError {
    fn duplicate(&self) -> ClientError {
        self.clone()
    }

    fn cut_short() -> ClientError {
        ClientErrorKind::Truncated.because("the loop was stopped")
    }
}
