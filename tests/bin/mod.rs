//! The `lastcall` binary's command line.

mod cli;
mod folder;
mod headers;
mod options;
mod probe;
mod run;
mod scarcity;
mod typing;
