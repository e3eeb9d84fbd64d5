//! The part of the shutdown drill that the benchmark shares: running a server as a child process.

pub mod server;
