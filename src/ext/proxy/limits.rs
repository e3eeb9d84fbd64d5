//! The bound on every wait and every buffer of a proxy.

use std::time::Duration;

/// A [`Proxy`](super::Proxy)'s limits towards its upstream. Those towards its clients, such as the
/// deadline and the size of a body, are the server's [`Limits`](crate::Limits).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProxyLimits {
    /// To connect to the upstream; then 504. 30 s by default, as a busy upstream's queue may be full.
    pub connect_timeout: Duration,
    /// The longest time in which no byte of a request, its response or its tunnel moves. A day by
    /// default, so that a long poll or a quiet stream is the application's to end.
    pub silence_timeout: Duration,
    /// How long an event stream may go on once the proxy or its server closes, as it may have an
    /// end of its own. 30 s by default, and in a shutdown at most half of the drain's time.
    /// It is for the answer to a GET. A compressed stream is then interrupted wherever it is.
    pub event_stream_grace: Duration,
    /// How long a connection is kept for another request. 1 s by default, which is below the 2 s
    /// after which gunicorn closes its end, and Node's 5 s.
    pub idle_timeout: Duration,
    /// The same for a request that cannot be sent again, such as a POST, unless the upstream has said
    /// how long it keeps a connection. 20 ms by default: a busy proxy still reuses its connections,
    /// and a quiet one can afford new ones.
    pub unrepeatable_idle_timeout: Duration,
    /// Connections kept for another request. 1,024 by default, and 0 keeps none.
    pub max_idle: usize,
    /// A response's status line and headers; above it 502. 64 KiB by default.
    pub max_head_bytes: u64,
}

impl Default for ProxyLimits {
    fn default() -> ProxyLimits {
        ProxyLimits {
            connect_timeout: Duration::from_secs(30),
            silence_timeout: Duration::from_secs(24 * 60 * 60),
            event_stream_grace: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(1),
            unrepeatable_idle_timeout: Duration::from_millis(20),
            max_idle: 1024,
            max_head_bytes: 64 * 1024,
        }
    }
}
