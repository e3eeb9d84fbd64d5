//! What other systems do in place of the calls in `linux`.

#[cfg(feature = "child")]
mod child;

use std::io;
use std::os::fd::BorrowedFd;

#[cfg(feature = "child")]
pub(crate) use child::*;

/// mio promises another event only after `WouldBlock`.
pub(crate) const SHORT_READ_EMPTIES_SOCKET: bool = false;

/// POSIX leaves it open, so it is set on each socket.
pub(crate) const NO_DELAY_IS_INHERITED: bool = false;

/// Not every system has `O_SEARCH`, so a folder on the way to a file must be readable.
#[cfg(feature = "files")]
pub(super) const OPEN_TO_SEARCH: libc::c_int = libc::O_RDONLY;

/// POSIX has no such call. A connection that arrives between the last `accept` and the `close`
/// is reset.
pub(crate) fn refuse_new_connections(_listener: BorrowedFd) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(feature = "dgram")]
pub(crate) fn drop_new_datagrams(_socket: BorrowedFd) -> io::Result<()> {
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
#[cfg(feature = "files")]
pub(crate) fn send_file(
    _socket: BorrowedFd,
    _: &std::fs::File,
    _: u64,
    _: usize,
) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

/// It would be of use only to `send_file`.
#[cfg(feature = "files")]
pub(crate) fn file_in_memory(_: &[u8]) -> io::Result<std::fs::File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// POSIX cannot tell what kind of file system a file is on.
#[cfg(feature = "files")]
pub(crate) fn is_on_local_disk(_: &std::fs::File) -> bool {
    false
}

/// Where `/dev/fd` exists it gives a duplicate, which shares its flags with the original.
#[cfg(feature = "logging")]
pub(super) fn reopen_stderr() -> io::Result<std::fs::File> {
    Err(io::ErrorKind::Unsupported.into())
}
