//! Bodies that pass through a handler piece by piece, and connections that leave HTTP.

mod reader;
mod upgraded;
mod writer;

pub use reader::BodyReader;
pub(super) use reader::IncomingBody;
pub(super) use upgraded::OnUpgraded;
pub use upgraded::Upgraded;
pub use writer::{BodyWriter, WriteError};
pub(super) use writer::{Flow, OutgoingBody};
