//! Private PostgreSQL, PgBouncer and Redis servers, started from the installed programs.
//!
//! Each listens on loopback, has a password of its own, and keeps its data in a temporary folder.
//! Dropping one stops it and deletes the folder. The terminal's Ctrl-C does not reach them, so a
//! service can use them while it drains.

mod recipes;
mod server;

pub use recipes::{pgbouncer, postgres, redis, standby};
pub use server::Server;

/// Errors here are only ever shown.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
