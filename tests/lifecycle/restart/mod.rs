//! Hot restart, in child processes.

mod failures;
mod handover;
mod released;
