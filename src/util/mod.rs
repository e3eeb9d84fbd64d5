//! Small types that every layer may use. They import nothing else of this crate.

mod config_error;
#[cfg(any(feature = "logging", feature = "report", feature = "trace"))]
mod json_string;
mod moment;
mod slab;
pub(crate) mod text;

pub use config_error::ConfigError;
#[cfg(any(feature = "logging", feature = "report", feature = "trace"))]
pub use json_string::JsonString;
pub(crate) use moment::Moment;
pub use slab::Key;
pub(crate) use slab::Slab;
pub use text::Timestamp;
pub(crate) use text::{OneLine, Utc};
