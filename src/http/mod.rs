//! HTTP servers: sockets on one side, handlers on the other, and `proto` between them.

mod body;
pub(crate) mod budget;
mod completion;
mod error;
mod file;
mod handler;
mod outbox;
mod pattern;
mod plan;
mod request;
mod responder;
mod response;
mod router;
mod server;
mod stream;
pub mod testing;

pub use body::Body;
pub use completion::{Completion, Ending};
pub use error::HttpError;
pub use file::FileBody;
pub use handler::{Handler, HandlerResult, Next, handler, with_state};
pub use outbox::Drained;
pub use plan::Plan;
pub use request::Request;
pub use responder::Responder;
pub use router::Router;
pub use server::Server;
pub use stream::{BodyReader, BodyWriter, Upgraded, WriteError};
