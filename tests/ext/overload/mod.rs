//! Load shedding and bulkheads.

mod bulkhead;
mod shedding;
