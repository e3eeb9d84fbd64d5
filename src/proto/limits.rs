//! The bound on every wait and every buffer of a server.

use std::time::Duration;

pub(crate) const MAX_HEADERS: usize = 120;

/// How far a request may fall behind a minimum rate, unless a request timeout says.
pub(crate) const USUAL_ALLOWANCE: Duration = Duration::from_secs(60);

/// A server's timeouts and size limits. A limit of `None` is off.
///
/// ```
/// let mut limits = lastcall::Limits::default();
/// limits.max_body_bytes = 64 * 1024;
/// limits.deadline = Some(std::time::Duration::from_secs(2));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// From connecting, or from a later request's first byte, to the end of the head; then 408.
    /// 10 s by default.
    pub headers_timeout: Option<Duration>,
    /// From the same start to the end of the body; then 408. It takes the place of
    /// [`min_body_rate`](Self::min_body_rate). Off by default.
    pub request_timeout: Option<Duration>,
    /// In bytes a second. A body that keeps this up may take as long as it needs, and a request that
    /// falls 60 s behind gets 408. 500 by default.
    pub min_body_rate: Option<u64>,
    /// From the call of the handler to the start of its response; then 504 and the abort signal.
    /// 5 s by default.
    pub deadline: Option<Duration>,
    /// The longest time without progress in sending a response. 30 s by default.
    pub write_timeout: Option<Duration>,
    /// Idle time between requests. 75 s by default, which is above balancers' usual 60 s.
    pub keep_alive_timeout: Option<Duration>,
    /// How long a closing server allows for a handshake or a request that may be on the wire.
    /// 250 ms by default.
    pub idle_grace: Duration,
    /// At this many, a newcomer takes the place of the connection that has been idle longest, if
    /// that is past [`idle_grace`](Self::idle_grace), and otherwise waits. 16,384 by default.
    pub max_connections: usize,
    /// The request line and headers together; above it 431, or 414 for the request line alone.
    /// 32 KiB by default.
    pub max_head_bytes: u64,
    /// One request's body; above it 413. 8 MiB by default.
    pub max_body_bytes: u64,
    /// All the bytes held for clients: heads, bodies and unsent output. At it, uploads get 503 and
    /// clients that have stalled are closed. 64 MiB by default.
    pub max_buffered_bytes: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            headers_timeout: Some(Duration::from_secs(10)),
            request_timeout: None,
            min_body_rate: Some(500),
            deadline: Some(Duration::from_secs(5)),
            write_timeout: Some(Duration::from_secs(30)),
            keep_alive_timeout: Some(Duration::from_secs(75)),
            idle_grace: Duration::from_millis(250),
            max_connections: 16_384,
            max_head_bytes: 32 * 1024,
            max_body_bytes: 8 * 1024 * 1024,
            max_buffered_bytes: 64 * 1024 * 1024,
        }
    }
}

impl Limits {
    /// The time that a request starts with. Under a minimum rate, its body earns it more.
    pub(crate) fn time_for_request(&self) -> Option<Duration> {
        self.request_timeout.or(self.min_body_rate.and(Some(USUAL_ALLOWANCE)))
    }
}
