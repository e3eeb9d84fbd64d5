//! The ready-made process: its settings, its supervisor, and how it ends when things go wrong.

#[cfg(feature = "cli")]
pub mod critical;
#[cfg(feature = "cli")]
mod descriptors;
#[cfg(feature = "cli")]
mod fatal;
#[cfg(feature = "cli")]
mod https;
#[cfg(feature = "cli")]
mod kubernetes;
#[cfg(feature = "cli")]
mod reporting;
#[cfg(feature = "cli")]
mod restart;
pub mod rig;
mod settings;
#[cfg(feature = "cli")]
mod signals;
#[cfg(all(target_os = "linux", feature = "cli"))]
pub mod systemd;
#[cfg(feature = "cli")]
mod watchdog;
