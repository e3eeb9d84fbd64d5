//! The `lastcall` binary's command line.

mod cli;
mod folder;
mod headers;
mod options;
mod probe;
mod scarcity;
mod typing;
