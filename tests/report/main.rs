//! The error reporter. The `envelope` crate beside these tests checks what it sends.

mod collector;
mod exits;
mod reporter;
#[path = "../support/mod.rs"]
mod support;
