//! Unix listeners, systemd's protocols and hot restart, in child processes.

#[path = "../support/mod.rs"]
mod support;

mod failures;
mod handover;
mod rig;
#[cfg(target_os = "linux")]
mod systemd;
mod unix;
