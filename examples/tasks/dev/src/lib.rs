//! Private PostgreSQL and Redis servers, started from the installed programs.
//!
//! Each listens on loopback, has a password of its own, and keeps its data in a temporary folder.
//! Dropping one stops it and deletes the folder.

mod recipes;
mod server;

pub use recipes::{postgres, redis};
pub use server::{CtrlC, Server, free_port, pid_of};

/// Errors here are only ever shown.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
