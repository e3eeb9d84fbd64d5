//! Listeners and their addresses.

mod both_versions;
#[cfg(all(target_os = "linux", not(lastcall_posix), feature = "cli"))]
mod old_kernel;
mod unix;
