//! The binary as it is deployed, and the recipes in `examples/deploy`.

#[path = "../support/mod.rs"]
mod support;

mod budgets;
mod descriptors;
mod empty_root;
mod haproxy;
mod probe;
mod recipe;
mod units;
