//! HTTP servers: sockets on one side, handlers on the other, and `proto` between them.

mod body;
mod completion;
mod error;
mod error_page;
mod extensions;
mod handler;
mod outbox;
mod panic_policy;
mod pattern;
mod plan;
pub(crate) mod pulled;
mod request;
mod responder;
mod response;
mod response_slot;
mod route_tree;
mod router;
mod server;
pub(crate) mod stream;
pub mod testing;

pub use body::Body;
pub use completion::{Completion, Ending};
pub use error::HttpError;
pub use error_page::{ErrorPage, ErrorRenderer};
pub use extensions::Extensions;
pub use handler::{Handler, HandlerResult, Next, handler, with_state};
pub use outbox::Drained;
pub use panic_policy::PanicPolicy;
pub use plan::Plan;
pub use request::Request;
pub use responder::Responder;
pub use router::Router;
pub use server::Server;
pub use stream::{BodyReader, BodyWriter};
