//! The shutdown sequence: on the manual clock, and in the binary with real signals.

#[cfg(feature = "cli")]
mod binary;
mod forcing;
mod overtime;
mod resources;
mod sequence;
mod servers;
