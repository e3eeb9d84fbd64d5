//! Bodies that pass through a handler piece by piece, and connections that leave HTTP.

mod keep_open;
mod reader;
mod upgraded;
mod writer;

pub use crate::stream::WriteError;
pub(crate) use keep_open::KeepOpen;
pub use reader::BodyReader;
pub(super) use upgraded::OnUpgraded;
pub use upgraded::Upgraded;
pub use writer::BodyWriter;
pub(super) use writer::{OutgoingBody, Pushed};
