//! A socket as a readable and a writable.

mod closing;
mod socket;
mod source;

pub use closing::CloseTimeouts;
pub use socket::{Duplex, DuplexEvent};
