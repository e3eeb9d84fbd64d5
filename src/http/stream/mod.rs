//! Bodies that pass through a handler piece by piece.

mod keep_open;
mod reader;
mod writer;

pub(crate) use keep_open::KeepOpen;
pub use reader::BodyReader;
pub use writer::BodyWriter;
pub(super) use writer::{OutgoingBody, Pushed};
