//! The shutdown sequence, on the manual clock.

#[path = "../support/mod.rs"]
mod support;

mod app;
mod config;
mod resources;
mod sequence;
mod servers;
