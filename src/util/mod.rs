//! Small types that every layer may use. They import nothing else of this crate.

mod config_error;
mod moment;
mod slab;
mod text;
pub(crate) mod variable;

pub use config_error::ConfigError;
pub(crate) use moment::Moment;
pub(crate) use slab::{Key, Slab};
pub(crate) use text::{JsonString, OneLine, Timestamp, Utc};
