//! Hot restart, in child processes.

mod deploys;
mod failures;
mod handover;
mod released;
mod replaced;
mod stopping;
