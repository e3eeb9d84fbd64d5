//! The `lastcall` binary's command line.

mod cli;
mod probe;
mod scarcity;
