//! What other systems do in place of the calls in `linux/child.rs`.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::process::Command;

/// POSIX has no such call, so a child outlives a parent that is killed.
pub(crate) fn die_with_parent(_: &mut Command) {}

/// POSIX has no such call, so orphans go to PID 1.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// POSIX has no such call, so a child's listener cannot be confined.
pub(crate) fn copy_descriptor(_pid: u32, _: RawFd) -> io::Result<OwnedFd> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn bind_to_loopback(_listener: BorrowedFd) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn drop_foreign_packets(_listener: BorrowedFd) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
