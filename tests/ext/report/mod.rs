//! The error reporter. The crate in `examples/tools/envelope` checks what it sends.

pub mod collector;
mod reporter;
