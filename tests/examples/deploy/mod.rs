//! The recipes in `examples/deploy`.

mod budgets;
mod empty_root;
mod haproxy;
mod image;
mod recipe;
mod units;
