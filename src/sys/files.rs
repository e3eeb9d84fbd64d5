//! Opening files without following symlinks, and reading them.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::c_int;
#[cfg(not(target_os = "linux"))]
use libc::pread;
// On 32-bit Linux the plain one stops at 2 GiB.
#[cfg(target_os = "linux")]
use libc::pread64 as pread;

/// Without it, a 32-bit process cannot open a file of more than 2 GiB.
#[cfg(target_os = "linux")]
const OPEN_LARGE_FILES: c_int = libc::O_LARGEFILE;
#[cfg(not(target_os = "linux"))]
const OPEN_LARGE_FILES: c_int = 0;

/// Opens `path`, which is relative and has no `..`, for reading. It goes one name at a time, each
/// from the open folder before it, and fails at a symlink anywhere below `root`.
pub(crate) fn open_beneath(root: &Path, path: &Path) -> io::Result<File> {
    let mut names = path.iter();
    let mut next = root.join(names.next().unwrap_or_default());
    let mut folder = None;
    for name in names {
        folder = Some(open_at(folder, &next, libc::O_DIRECTORY | super::OPEN_TO_SEARCH)?);
        next = name.into();
    }
    // In case the name has just become a FIFO, which would wait for a writer, or a terminal.
    open_at(folder, &next, libc::O_RDONLY | libc::O_NONBLOCK | libc::O_NOCTTY | OPEN_LARGE_FILES)
}

fn open_at(folder: Option<File>, path: &Path, flags: c_int) -> io::Result<File> {
    let from = folder.as_ref().map_or(libc::AT_FDCWD, File::as_raw_fd);
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `path` ends in a NUL and outlives the call.
    let fd =
        unsafe { libc::openat(from, path.as_ptr(), flags | libc::O_NOFOLLOW | libc::O_CLOEXEC) };
    super::check(fd)?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd) })
}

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

/// Why [`open_beneath`] failed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OpenFailure {
    /// Nothing has that name, or could have, or it is a socket or a device with no driver.
    Missing,
    /// Where a folder should be, a symlink and a file give the same error.
    MaybeSymlink,
    Forbidden,
    /// Of descriptors or memory, or someone holds a lease on the file. It may pass.
    Shortage,
    Other,
}

impl OpenFailure {
    pub fn of(error: &io::Error) -> OpenFailure {
        use libc::*;
        match error.raw_os_error() {
            Some(ENOENT | ENAMETOOLONG | EILSEQ | EINVAL | ENXIO | ENODEV | EOPNOTSUPP) => {
                OpenFailure::Missing
            }
            Some(ELOOP | EMLINK | ENOTDIR) => OpenFailure::MaybeSymlink,
            Some(EACCES | EPERM) => OpenFailure::Forbidden,
            _ if super::is_shortage(error) => OpenFailure::Shortage,
            _ => OpenFailure::Other,
        }
    }
}
