//! `lastcall::files`, and the binary's `ROOT`.

mod binary;
mod browser;
mod cache;
mod changing;
mod conditions;
mod embedded;
mod fallbacks;
mod lifetimes;
mod listing;
mod paths;
mod precompressed;
mod secrets;
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
mod sendfile;
mod sending;
mod site;
#[cfg(target_os = "linux")]
mod status_files;
