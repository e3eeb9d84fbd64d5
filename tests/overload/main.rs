//! The loop's delay, load shedding and bulkheads.

mod bulkhead;
mod delay;
mod shedding;
#[path = "../support/mod.rs"]
mod support;
