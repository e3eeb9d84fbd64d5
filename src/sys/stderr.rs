//! Writing to stderr without waiting, and without `O_NONBLOCK` on the inherited descriptor: that
//! flag would reach the shell and every other process that shares it.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;

use libc::{STDERR_FILENO, c_int};

/// Stderr, by the way that suits what it leads to.
pub(crate) enum Stderr {
    /// journald's, say. A send can be told not to wait.
    Socket,
    /// A pipe or terminal opened a second time, which makes its flags ours alone.
    Reopened(File),
    /// A file, or what could not be reopened. It is written only when `poll` finds room, and then
    /// no more than a pipe is sure to take.
    Shared,
}

impl Stderr {
    pub fn open() -> Stderr {
        let stderr = io::stderr();
        let metadata = stderr.as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
        match metadata.map(|metadata| metadata.file_type()) {
            Ok(kind) if kind.is_socket() => Stderr::Socket,
            Ok(kind) if kind.is_fifo() || stderr.is_terminal() => {
                super::reopen_stderr().map_or(Stderr::Shared, Stderr::Reopened)
            }
            _ => Stderr::Shared,
        }
    }

    /// Fails with `WouldBlock` if there is no room.
    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let (start, length) = (bytes.as_ptr().cast(), bytes.len());
        let written = match self {
            Stderr::Reopened(file) => return (&*file).write(bytes),
            // SAFETY: the kernel reads at most `length` bytes from `start`.
            Stderr::Socket => unsafe {
                libc::send(STDERR_FILENO, start, length, libc::MSG_DONTWAIT)
            },
            // SAFETY: likewise. `io::Stderr` would wait for a lock that a stuck thread may hold.
            Stderr::Shared if self.wait_for_room(Duration::ZERO) => unsafe {
                libc::write(STDERR_FILENO, start, length.min(libc::PIPE_BUF))
            },
            Stderr::Shared => return Err(io::ErrorKind::WouldBlock.into()),
        };
        usize::try_from(written).map_err(|_| io::Error::last_os_error())
    }

    /// Whether a write would now go through or fail at once. A signal ends the wait early.
    pub fn wait_for_room(&self, most: Duration) -> bool {
        let millis = c_int::try_from(most.as_nanos().div_ceil(1_000_000)).unwrap_or(c_int::MAX);
        let mut watched = libc::pollfd { fd: self.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
        // SAFETY: the pointer is to the one entry that the count promises.
        unsafe { libc::poll(&raw mut watched, 1, millis) > 0 }
    }
}

impl AsRawFd for Stderr {
    fn as_raw_fd(&self) -> RawFd {
        match self {
            Stderr::Reopened(file) => file.as_raw_fd(),
            Stderr::Socket | Stderr::Shared => STDERR_FILENO,
        }
    }
}
