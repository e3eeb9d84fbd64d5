//! The error reporter. The crate in `tests/envelope` checks what it sends.

pub mod collector;
mod reporter;
