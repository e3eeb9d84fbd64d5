//! Descriptors: the limit on open ones, and their mode.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use super::check;

/// Raises the soft limit towards `wanted`, as far as the hard limit allows, and returns the limit
/// now in force. It never lowers it.
pub(crate) fn raise_descriptor_limit(wanted: usize) -> io::Result<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is valid for the write.
    check(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) })?;
    let allowed = limit.rlim_max.min(wanted as libc::rlim_t);
    let raised = libc::rlimit { rlim_cur: allowed, ..limit };
    // A sandbox may forbid this, and macOS has a bound below its hard limit. The old one then holds.
    // SAFETY: the pointer is valid for the read.
    if limit.rlim_cur < allowed && unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) } == 0 {
        limit = raised;
    }
    Ok(usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX))
}

/// Whether a descriptor could not be made for want of something that may soon be there.
#[cfg(any(feature = "client", feature = "files"))]
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::EAGAIN))
}

pub(crate) fn set_nonblocking(fd: BorrowedFd) -> io::Result<()> {
    // SAFETY: takes no pointer.
    let flags = unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_GETFL) };
    check(flags)?;
    // SAFETY: takes no pointer.
    check(unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETFL, flags | libc::O_NONBLOCK) })
}

/// A service leads its own session, so the first terminal that it opens would become its controlling
/// one, and unplugging that would send it SIGHUP.
#[cfg(feature = "fd")]
pub(crate) fn open_device(path: &std::path::Path) -> io::Result<std::fs::File> {
    use std::os::unix::fs::OpenOptionsExt;

    std::fs::File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY | libc::O_NONBLOCK)
        .open(path)
}

/// Never waits. If the system cannot tell, the answer is yes.
pub(crate) fn is_readable(descriptor: BorrowedFd) -> bool {
    let mut asked = libc::pollfd { fd: descriptor.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to the one entry that the count promises.
    unsafe { libc::poll(&raw mut asked, 1, 0) != 0 }
}

/// POSIX has no call for this, and Linux does not have the one that the BSDs share.
#[cfg(all(feature = "fd", target_os = "linux"))]
pub(crate) fn peer_of(socket: BorrowedFd) -> io::Result<(u32, Option<u32>)> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: u32::MAX };
    let (pointer, mut size) = ((&raw mut peer).cast(), size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the kernel writes at most `size` bytes to `peer`.
    check(unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            pointer,
            &mut size,
        )
    })?;
    // That is what it says of any other kind of socket.
    let found = (peer.uid, Some(peer.pid as u32));
    (peer.uid != u32::MAX).then_some(found).ok_or(io::ErrorKind::NotConnected.into())
}

#[cfg(all(feature = "fd", not(target_os = "linux")))]
pub(crate) fn peer_of(socket: BorrowedFd) -> io::Result<(u32, Option<u32>)> {
    let (mut user, mut group) = (u32::MAX, u32::MAX);
    // SAFETY: both pointers are valid for the write.
    check(unsafe { libc::getpeereid(socket.as_raw_fd(), &mut user, &mut group) })
        .map(|()| (user, None))
}
