//! The ready-made process: its settings, its supervisor, and how it ends when things go wrong.

pub mod critical;
mod descriptors;
mod fatal;
mod https;
mod kubernetes;
mod reporting;
mod restart;
pub mod rig;
mod settings;
mod signals;
#[cfg(target_os = "linux")]
pub mod systemd;
mod watchdog;
