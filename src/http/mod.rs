//! HTTP servers: sockets on one side, handlers on the other, and `proto` between them.

mod body;
mod completion;
mod error;
mod handler;
mod listener;
mod pattern;
mod plan;
mod reply;
mod request;
mod responder;
mod router;
mod server;
mod socket;
mod stream;
pub mod testing;
mod ticket;

pub use body::Body;
pub use completion::{Completion, Ending};
pub use error::HttpError;
pub use handler::{Handler, HandlerResult, Next, handler, with_state};
pub use listener::Listener;
pub(crate) use listener::{Address, Endpoint, Origin, Tenure};
pub use plan::Plan;
pub use request::Request;
pub use responder::Responder;
pub use router::Router;
pub use server::{Drained, Server};
pub(crate) use server::{LAST_ANSWERS, TIME_BOUNDS, Tally, Times};
pub use stream::{BodyReader, BodyWriter, Upgraded, WriteError};
