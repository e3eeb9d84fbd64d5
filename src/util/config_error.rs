//! The error for a bad setting, whichever part of the crate it belongs to.

use std::{fmt, io};

/// A setting with a value that it does not accept. The message names both, and what it accepts.
#[derive(Clone, PartialEq, Eq)]
pub struct ConfigError(pub(crate) String);

impl ConfigError {
    /// For an application's own settings.
    pub fn new(name: &str, value: &str, accepts: &str) -> ConfigError {
        ConfigError(format!("{name} cannot be {value:?}: it takes {accepts}"))
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The message as it is, since this is what Rust prints when `main` returns the error.
impl fmt::Debug for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ConfigError {}

impl From<ConfigError> for io::Error {
    fn from(error: ConfigError) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidInput, error)
    }
}
