//! The bound on every wait and every buffer of a WebSocket.

use std::time::Duration;

/// An [`Endpoint`](super::Endpoint)'s timeouts and size limits.
///
/// ```
/// let limits = lastcall::websocket::WebSocketLimits::default()
///     .with(|it| it.close_window = std::time::Duration::from_secs(2));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WebSocketLimits {
    /// Sockets at once; more get 503. The server's own limit counts them too. 16,384 by default.
    pub max_connections: usize,
    /// A message from the client, in one frame or many; close code 1009 above it. 1 MiB by default.
    pub max_message_bytes: u64,
    /// Output that waits for one client; close code 1008 above it. Above half of it the socket is
    /// [congested](super::WebSocket::is_congested). 4 MiB by default.
    pub max_queued_bytes: u64,
    /// From one ping to the next. 20 s by default; `None` or zero sends none, and then a client
    /// that has vanished may never be noticed.
    pub ping_interval: Option<Duration>,
    /// How long a client may stay silent after a ping; close code 1011 then. 20 s by default.
    pub ping_timeout: Duration,
    /// How long a closing socket waits for a client that takes none of the messages still on their
    /// way to it. 30 s by default.
    pub write_timeout: Duration,
    /// How long a closing socket waits for a client that has every message to reply and hang up.
    /// 1 s by default.
    pub close_timeout: Duration,
    /// The time over which a shutdown spreads its closes, so that the clients do not all
    /// reconnect at once. Zero by default.
    pub close_window: Duration,
}

impl Default for WebSocketLimits {
    fn default() -> WebSocketLimits {
        WebSocketLimits {
            max_connections: 16_384,
            max_message_bytes: 1 << 20,
            max_queued_bytes: 4 << 20,
            ping_interval: Some(Duration::from_secs(20)),
            ping_timeout: Duration::from_secs(20),
            write_timeout: Duration::from_secs(30),
            close_timeout: Duration::from_secs(1),
            close_window: Duration::ZERO,
        }
    }
}
