//! Reading files, and asking about open descriptors.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

#[cfg(not(target_os = "linux"))]
use libc::pread;
// On 32-bit Linux the plain one stops at 2 GiB.
#[cfg(target_os = "linux")]
use libc::pread64 as pread;

/// Appends at most `most` bytes from `offset` to `buffer`. Unlike `FileExt::read_at`, it need not
/// zero the space first.
pub(crate) fn read_at(
    file: &File,
    offset: u64,
    buffer: &mut Vec<u8>,
    most: usize,
) -> io::Result<usize> {
    let offset = offset.try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
    buffer.reserve_exact(most);
    let space = buffer.spare_capacity_mut().as_mut_ptr();
    // SAFETY: `space` has room for `most` bytes, which is all that the kernel may write.
    let count = unsafe { pread(file.as_raw_fd(), space.cast(), most, offset) };
    let count = usize::try_from(count).map_err(|_| io::Error::last_os_error())?;
    // SAFETY: the kernel has initialised that many bytes past the old length.
    unsafe { buffer.set_len(buffer.len() + count) };
    Ok(count)
}

/// Never waits. If the system cannot tell, the answer is yes.
pub(crate) fn is_readable(descriptor: BorrowedFd) -> bool {
    let mut asked = libc::pollfd { fd: descriptor.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to the one entry that the count promises.
    unsafe { libc::poll(&raw mut asked, 1, 0) != 0 }
}
