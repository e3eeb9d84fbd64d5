//! What other systems do in place of the calls in `linux.rs`.

use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::process::Command;

/// mio promises another event only after `WouldBlock`.
pub(crate) const SHORT_READ_EMPTIES_SOCKET: bool = false;

/// POSIX leaves it open, so it is set on each socket.
pub(crate) const NO_DELAY_IS_INHERITED: bool = false;

/// Not every system has `O_SEARCH`, so a folder on the way to a file must be readable.
pub(super) const OPEN_TO_SEARCH: libc::c_int = libc::O_RDONLY;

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

/// POSIX has no such call. A connection that arrives between the last `accept` and the `close`
/// is reset.
pub(crate) fn refuse_new_connections(_listener: BorrowedFd) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// POSIX leaves the time between probes to the system, where it is often two hours.
pub(crate) fn probe_peer(socket: BorrowedFd) -> io::Result<()> {
    super::set_option::<libc::c_int>(socket, libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1)
}

/// POSIX cannot tell, so output counts as delivered once the kernel has taken it.
pub(crate) fn unacknowledged_bytes(_socket: BorrowedFd) -> io::Result<u32> {
    Ok(0)
}

/// POSIX has no such call, so files are read with `pread` and written like any other body.
pub(crate) fn send_file(_socket: BorrowedFd, _: &File, _: u64, _: usize) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// POSIX cannot tell what kind of file system a file is on.
pub(crate) fn is_on_local_disk(_: &File) -> bool {
    false
}

/// Where `/dev/fd` exists it gives a duplicate, which shares its flags with the original.
pub(super) fn reopen_stderr() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
