//! Sockets: listening, accepting, and moving bytes. It knows nothing of HTTP.

mod acceptor;
pub(crate) mod address;
mod bind;
mod descriptors;
mod duplex;
pub(crate) mod handshake;
mod input;
mod listener;
mod socket;
mod socket_file;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "tls")]
mod tls_records;
mod transport;
mod until_empty;
mod upgraded;

pub(crate) use acceptor::Acceptor;
pub(crate) use address::Address;
pub use descriptors::connections_that_fit;
pub use duplex::{CloseTimeouts, Duplex, DuplexEvent};
pub(crate) use handshake::Handshakes;
#[cfg(feature = "tls")]
pub(crate) use handshake::TlsConfig;
pub use handshake::{ParsedPreamble, Preamble};
pub(crate) use input::{InputBuffer, clear_for_reuse};
pub use listener::Listener;
pub(crate) use listener::{ListeningSocket, Protocol};
pub(crate) use socket::{Socket, Wire, WireEnd, unless_blocked};
#[cfg(feature = "tls")]
pub use tls::Session;
pub(crate) use transport::Transport;
pub use upgraded::Upgraded;
