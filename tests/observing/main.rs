//! Logs and metrics.

mod backlog;
mod lines;
mod metrics;
mod own_metrics;
#[path = "../support/mod.rs"]
mod support;
