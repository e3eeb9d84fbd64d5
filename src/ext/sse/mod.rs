//! Server-sent events: one client's [`EventStream`], and a [`Broadcast`] to many.
//!
//! It needs the Cargo [feature](crate#features) `sse`.
//!
//! A stream sends heartbeats, and ends with its last chunk when the server closes. A browser's
//! `EventSource` then reconnects by itself, and says in [`last_event_id`] where it had got to.
//!
//! ```
//! use lastcall::Router;
//! use lastcall::sse::{Broadcast, BroadcastLimits, Event};
//!
//! let news = Broadcast::new(BroadcastLimits::default());
//! let desk = news.clone();
//! let routes = Router::new()
//!     .get("/news", move |lp, req, res| news.subscribe(lp, req, res))
//!     .post("/news", move |_, req, res| {
//!         desk.send(Event::new(req.text()?).with_name("story")?);
//!         res.status(204).end();
//!         Ok(())
//!     });
//! ```

mod broadcast;
mod event;
mod stream;

pub use broadcast::{Broadcast, BroadcastLimits};
pub use event::{Event, EventError};
pub use stream::{EventStream, StreamOptions};

use crate::Request;

/// The id of the last event that a reconnecting client got. It is the client's word, so check it.
pub fn last_event_id<'r>(req: &'r Request) -> Option<&'r str> {
    req.header("last-event-id").filter(|id| !id.is_empty())
}
