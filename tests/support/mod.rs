//! What the integration tests share.

#![allow(dead_code, reason = "each test crate uses a part of it")]

pub mod client;
pub mod process;

use std::time::Duration;

/// The bound on every wait in a test. Only a failing test ever reaches it.
pub const PATIENCE: Duration = Duration::from_secs(30);
