//! The bound on every wait and every buffer of a WebSocket.

use std::time::Duration;

/// An [`Endpoint`](super::Endpoint)'s timeouts and size limits.
///
/// The sizes are for one socket. What all hold together counts toward the server's memory bound, and
/// sockets never get the server's last few connections. A message is refused as soon as its frames show
/// it to be too large. In one turn of the loop a socket reads about 64 KiB or 64 messages.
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
    /// Any input counts as an answer. A client that is still taking in what was queued before the ping
    /// gets this long again.
    pub ping_timeout: Duration,
    /// How long a closing socket waits for a client that takes none of the messages still on their
    /// way to it. 30 s by default.
    pub write_timeout: Duration,
    /// How long a closing socket waits for a client that has every message to reply and hang up.
    /// 1 s by default.
    ///
    /// On Linux a client has a message once its kernel has acknowledged it, and elsewhere once it is
    /// written. Outside a shutdown the time starts again with any input, up to 10 s in all.
    pub close_timeout: Duration,
    /// The time over which a shutdown spreads its closes, so that the clients do not all
    /// reconnect at once. Zero by default.
    ///
    /// A `Lifecycle` cuts this to half of the time that the drain has left, and `close_timeout` to a
    /// third. Without one, keep the window plus twice `close_timeout` below your own deadline.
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
