//! Listeners and their addresses.

#[cfg(all(target_os = "linux", not(lastcall_posix)))]
mod old_kernel;
mod unix;
