//! What a process is started with: descriptors, variables and the path of its executable.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::path::PathBuf;
use std::{env, io};

use libc::c_int;

use super::check;

/// Takes ownership of a descriptor that our parent left open, and keeps it from our own children.
pub(crate) fn take_descriptor(number: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: takes no pointer.
    let flags = unsafe { libc::fcntl(number, libc::F_GETFD) };
    check(flags)?;
    // Such a descriptor cannot have come through `exec`, or else it has been taken already.
    if flags & libc::FD_CLOEXEC != 0 || number <= libc::STDERR_FILENO {
        return Err(io::Error::other("it was not passed to this process"));
    }
    // SAFETY: takes no pointer.
    check(unsafe { libc::fcntl(number, libc::F_SETFD, flags | libc::FD_CLOEXEC) })?;
    // SAFETY: it is open, and has no other owner: Rust opens all of its own close-on-exec.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}

/// Reads a variable that is meant for this process alone, and keeps it from our children.
pub(crate) fn take_variable(name: &str) -> Option<OsString> {
    let value = env::var_os(name)?;
    // SAFETY: Rust's own readers take a lock, so only C code on another thread could be reading.
    // This runs while the lifecycle is set up, which is documented to come before any thread.
    unsafe { env::remove_var(name) };
    Some(value).filter(|value| !value.is_empty())
}

pub(crate) fn is_stream_listener(socket: BorrowedFd) -> bool {
    // Not every system answers the second question.
    socket_option(socket, libc::SO_TYPE) == Some(libc::SOCK_STREAM)
        && socket_option(socket, libc::SO_ACCEPTCONN) != Some(0)
}

fn socket_option(socket: BorrowedFd, name: c_int) -> Option<c_int> {
    let (mut value, mut size): (c_int, _) = (0, size_of::<c_int>() as libc::socklen_t);
    let (socket, pointer) = (socket.as_raw_fd(), (&raw mut value).cast());
    // SAFETY: the kernel writes at most `size` bytes to `value`.
    let result = unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, name, pointer, &mut size) };
    check(result).ok().map(|()| value)
}

/// The path that this process was started by, with its symbolic links unresolved: a deployment
/// may point one of them at a new release.
#[cfg(target_os = "linux")]
pub(crate) fn executable_path() -> io::Result<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: the entry is null, or a C string that the kernel put above the stack for good.
    let given = unsafe {
        let given = libc::getauxval(libc::AT_EXECFN) as *const libc::c_char;
        if given.is_null() { &[] } else { CStr::from_ptr(given).to_bytes() }
    };
    // These name the file that is running, even after another has replaced it.
    if given.is_empty() || given.starts_with(b"/proc/") || given.starts_with(b"/dev/fd/") {
        return env::current_exe();
    }
    std::path::absolute(OsStr::from_bytes(given))
}

/// The path of the executable, as it is now.
#[cfg(not(target_os = "linux"))]
pub(crate) fn executable_path() -> io::Result<PathBuf> {
    env::current_exe()
}
