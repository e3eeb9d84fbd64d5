//! `lastcall::files`, and the binary's `ROOT`.

mod binary;
mod conditions;
mod embedded;
mod paths;
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
mod sendfile;
mod sending;
mod site;
