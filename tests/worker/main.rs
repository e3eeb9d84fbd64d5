//! Queue workers: on the manual clock over a scripted source, and in a child process on pools.

#[allow(dead_code, reason = "each test crate uses a part of it")]
#[path = "../lifecycle/app.rs"]
mod app;
#[path = "../support/mod.rs"]
mod support;

mod claims;
mod jobs;
mod queue;
mod shutdown;
