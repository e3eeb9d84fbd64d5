//! WebSockets on the loop.
//!
//! It needs the Cargo [feature](crate#features) `websocket`.
//!
//! At shutdown each client gets close code 1001 after its last whole message, and a bounded time
//! to reply. New upgrades then get 503. A client that is left with messages undelivered makes the
//! exit code 1.
//!
//! ```
//! use lastcall::Router;
//! use lastcall::websocket::{Endpoint, Event, WebSocketLimits};
//!
//! let endpoint = Endpoint::new(WebSocketLimits::default());
//! let routes = Router::new().get("/echo", move |_, req, res| {
//!     endpoint.accept(req, res, |_lp, socket, event| {
//!         if let Event::Message(message) = event {
//!             // It fails only if the socket is closing, which `Event::Closed` reports.
//!             let _ = socket.send(message);
//!         }
//!     });
//! });
//! ```

mod bridge;
mod connection;
mod event;
mod handshake;
mod incoming;
mod limits;
mod origin;
mod socket;

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

pub use event::{Closed, Event, Message};
pub use limits::WebSocketLimits;
pub use socket::{SendError, WebSocket};

use crate::common::origin::Origins;
use crate::{CloseTimeouts, ConfigError, Duplex, HttpError, Loop, Request, Responder};

type OnEvent = Box<dyn FnMut(&mut Loop, &WebSocket, Event)>;

/// Turns requests into WebSockets. Clones share its limit on
/// connections.
#[derive(Clone)]
pub struct Endpoint {
    protocols: Vec<String>,
    other_origins: Origins,
    /// Clones share the one reference, so that they do not count as connections.
    #[expect(clippy::redundant_allocation, reason = "the two count different things")]
    group: Rc<Rc<Group>>,
}

/// What an endpoint's connections have in common. Each holds one reference, which is how they are
/// counted.
struct Group {
    limits: WebSocketLimits,
    /// How many have been given their place in the close window.
    places_taken: Cell<u32>,
}

impl Endpoint {
    /// An endpoint with no subprotocols, for this server's own pages and for clients that are not
    /// browsers.
    pub fn new(limits: WebSocketLimits) -> Endpoint {
        let group = Rc::new(Group { limits, places_taken: Cell::new(0) });
        let other_origins = Origins::Listed(Vec::new());
        Endpoint { protocols: Vec::new(), other_origins, group: Rc::new(group) }
    }

    /// Also lets in the pages of these origins, such as `https://admin.example.com`, in place of any
    /// given before. They are written as for [`Cors::new`](crate::cors::Cors::new). With `*`, every
    /// site that a user visits can open a socket, with that user's cookies.
    ///
    /// # Errors
    /// If an entry is not an origin.
    pub fn allow_origins(
        self,
        origins: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Endpoint, ConfigError> {
        Ok(Endpoint { other_origins: Origins::new(origins)?, ..self })
    }

    /// Adds a subprotocol. The first added that the client offers is chosen. A client that offers
    /// none of them is accepted with none, and may then hang up.
    /// The names must match exactly, letter case included.
    pub fn protocol(mut self, name: impl Into<String>) -> Endpoint {
        self.protocols.push(name.into());
        self
    }

    /// How many sockets are open, opening or closing.
    pub fn connections(&self) -> usize {
        Rc::strong_count(&*self.group) - 1
    }

    /// Answers a handshake, and then calls `on_event` for all that happens on the socket. If the
    /// request is refused, with a status and its cause, `on_event` is dropped uncalled.
    ///
    /// A page from another origin gets 403, unless that is [allowed](Self::allow_origins).
    ///
    /// The other refusals are:
    ///
    /// - 426, with the right headers, for no `Upgrade: websocket` or a version other than 13.
    /// - 400 for no `Connection: Upgrade`, a bad or repeated key, or HTTP/1.0.
    /// - 405 for a method other than GET.
    /// - 503 with `Retry-After` if the endpoint or the server is full, or the server is draining.
    pub fn accept(
        &self,
        req: &Request,
        res: Responder,
        mut on_event: impl FnMut(&mut Loop, &WebSocket, Event) + 'static,
    ) {
        let mut headers = match handshake::accept_key(req) {
            Ok(key) => vec![("Sec-WebSocket-Accept".into(), key)],
            Err(refusal) => return res.error(refusal),
        };
        if let Err(refusal) = origin::check(req, &self.other_origins) {
            return res.error(refusal);
        }
        if self.connections() >= self.group.limits.max_connections {
            return res.error(HttpError::unavailable("too many WebSockets are open"));
        }
        let protocol = self.protocols.iter().find(|name| handshake::offers(req, name)).cloned();
        headers.extend(
            protocol.iter().map(|name| ("Sec-WebSocket-Protocol".into(), name.to_string())),
        );
        let (group, panicked) = (Rc::clone(&*self.group), req.panic_signal());
        res.upgrade_with("websocket", headers, move |lp, stream| {
            let (limits, domain) = (&group.limits, lp.domain());
            let timeouts =
                CloseTimeouts { write: limits.write_timeout, linger: limits.close_timeout };
            let socket = match Duplex::new(lp, stream, timeouts) {
                Ok(duplex) => WebSocket::new(duplex, limits.max_queued_bytes, protocol),
                Err(error) => return log::warn!("dropping a new WebSocket: {error}"),
            };
            panicked.inspect(|signal| socket.close_on_panic(signal));
            let on_event = Box::new(move |lp: &mut Loop, socket: &WebSocket, event: Event| {
                domain.enter(lp);
                on_event(lp, socket, event);
            });
            connection::start(lp, socket, group, on_event);
        });
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("connections", &self.connections()).finish_non_exhaustive()
    }
}
