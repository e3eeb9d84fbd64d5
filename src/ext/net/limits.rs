//! The bound on every wait and every buffer of a server.

use std::time::Duration;

use crate::Limits;

/// A TCP [`Server`](super::Server)'s limits. By default they are an HTTP server's, where it has them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NetLimits {
    /// Further clients wait in the accept queue.
    pub max_connections: usize,
    /// For unsent output and unfinished lines, on all of its connections together.
    /// At the bound, peers that read nothing are closed, and a line of over 2 KiB fails its stream.
    pub max_buffered_bytes: u64,
    /// The [timeout](super::Socket::set_timeout) that each connection starts with. 5 minutes by default.
    pub idle_timeout: Option<Duration>,
    /// How long a handshake or a message may be on the wire when the server closes.
    pub idle_grace: Duration,
}

impl From<&Limits> for NetLimits {
    fn from(&Limits { max_connections, max_buffered_bytes, idle_grace, .. }: &Limits) -> NetLimits {
        let idle_timeout = Some(Duration::from_secs(5 * 60));
        NetLimits { max_connections, max_buffered_bytes, idle_timeout, idle_grace }
    }
}

impl Default for NetLimits {
    fn default() -> NetLimits {
        NetLimits::from(&Limits::default())
    }
}
