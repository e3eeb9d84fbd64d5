//! The bound on every wait and every buffer of a client.

use std::time::Duration;

/// A [`Client`](super::Client)'s timeouts and size limits. No timeout can be turned off.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientLimits {
    /// To look up the name, connect and shake hands for TLS. After its share of this time an
    /// address is joined by the next, and the first to connect is used. 3 s by default.
    ///
    /// The time that is left is shared equally among the addresses, and a share is at least 100 ms.
    /// After a failure the next is tried at once. The one that connects is tried first the next time.
    pub connect_timeout: Duration,
    /// From having a connection to the end of the response's head. 10 s by default.
    pub response_timeout: Duration,
    /// From `send` to the end of the response's body. 30 s by default.
    pub total_timeout: Duration,
    /// How long a connection is kept for another call. 4 s by default, which is below the 5 s
    /// after which Node closes its end.
    /// If a response has `Keep-Alive: timeout=`, the connection is given up a second before that, or
    /// half a second for a timeout of 1.
    pub idle_timeout: Duration,
    /// The same for a call that cannot be sent again, such as a POST, unless the server has said how
    /// long it keeps a connection. 1 s by default, which is below gunicorn's 2 s.
    pub unrepeatable_idle_timeout: Duration,
    /// How long the addresses of a name are used before a pool looks it up again. 30 s by default.
    pub dns_ttl: Duration,
    /// Calls in progress to one host and port; more fail at once. 256 by default.
    pub max_calls_per_host: usize,
    /// Connections kept for one host and port. 16 by default, and 0 keeps none.
    pub max_idle_per_host: usize,
    /// A response's status line and headers, with any 1xx responses before it. 32 KiB by default.
    pub max_head_bytes: u64,
    /// A response's body. 8 MiB by default.
    pub max_body_bytes: u64,
}

impl Default for ClientLimits {
    fn default() -> ClientLimits {
        ClientLimits {
            connect_timeout: Duration::from_secs(3),
            response_timeout: Duration::from_secs(10),
            total_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(4),
            unrepeatable_idle_timeout: Duration::from_secs(1),
            dns_ttl: Duration::from_secs(30),
            max_calls_per_host: 256,
            max_idle_per_host: 16,
            max_head_bytes: 32 * 1024,
            max_body_bytes: 8 * 1024 * 1024,
        }
    }
}
