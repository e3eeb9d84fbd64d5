//! The event loop, on the manual clock.

#[path = "../support/mod.rs"]
mod support;

mod abort;
mod ending;
mod scheduling;
mod sources;
