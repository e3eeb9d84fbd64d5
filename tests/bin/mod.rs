//! The `lastcall` binary's command line.

mod cli;
mod folder;
mod headers;
mod options;
mod probe;
#[cfg(feature = "tls")]
mod redirect;
mod run;
mod scarcity;
mod typing;
