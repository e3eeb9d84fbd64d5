//! The built-in metrics, and an application's own.

pub mod built_in;
mod own_metrics;
