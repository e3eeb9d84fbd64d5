//! The calls that only Linux has.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;

use libc::c_int;

/// A read that does not fill its buffer has emptied the socket, which saves the read that would
/// only say `WouldBlock`. See epoll(7).
pub(crate) const SHORT_READ_EMPTIES_SOCKET: bool = true;

/// Accepted sockets copy `TCP_NODELAY` from their listener.
pub(crate) const NO_DELAY_IS_INHERITED: bool = true;

/// Opens a folder only to look up names in it, which needs no permission to list it.
pub(super) const OPEN_TO_SEARCH: c_int = libc::O_PATH;

/// Makes a listener refuse new connections while it keeps its accept queue and its half-done
/// handshakes, both of which closing it would reset.
///
/// The listener is tied to a network interface that does not exist, so no new SYN matches it.
/// That needs no privilege since Linux 5.7.
pub(crate) fn refuse_new_connections(listener: BorrowedFd) -> io::Result<()> {
    const NO_SUCH_INTERFACE: c_int = c_int::MAX;
    super::set_option(listener, libc::SOL_SOCKET, libc::SO_BINDTOIFINDEX, NO_SUCH_INTERFACE)
}

/// How many written bytes the peer has yet to acknowledge (`SIOCOUTQ`). A FIN counts as one.
pub(crate) fn unacknowledged_bytes(socket: BorrowedFd) -> io::Result<u32> {
    let mut bytes: c_int = 0;
    // SAFETY: this request writes one `c_int`.
    super::check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) })?;
    Ok(bytes as u32)
}

/// Sends at most `most` bytes of `file`, from `offset` on, without copying them through this
/// process. Zero means that the file ends there.
pub(crate) fn send_file(
    socket: BorrowedFd,
    file: &File,
    offset: u64,
    most: usize,
) -> io::Result<usize> {
    let mut offset = libc::off_t::try_from(offset).map_err(|_| io::ErrorKind::Unsupported)?;
    // SAFETY: the kernel reads and writes one `off_t`.
    let sent =
        unsafe { libc::sendfile(socket.as_raw_fd(), file.as_raw_fd(), &raw mut offset, most) };
    usize::try_from(sent).map_err(|_| io::Error::last_os_error())
}

/// Opens stderr's pipe or terminal anew, non-blocking. Unlike a duplicate, this shares no flags
/// with the original. It fails without `/proc`, or if another user owns the pipe.
pub(super) fn reopen_stderr() -> io::Result<File> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    File::options().write(true).custom_flags(flags).open("/proc/self/fd/2")
}
