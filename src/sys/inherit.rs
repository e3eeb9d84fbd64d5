//! What a process is started with: descriptors and variables.

use std::ffi::{CStr, OsString};
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;
use std::{env, io, ptr};

use libc::{c_char, c_int};

use super::check;

/// Takes ownership of a descriptor that our parent left open, and keeps it from our own children.
pub(crate) fn take_descriptor(number: RawFd) -> io::Result<OwnedFd> {
    let flags = flags_of_passed(number)?;
    // SAFETY: takes no pointer.
    check(unsafe { libc::fcntl(number, libc::F_SETFD, flags | libc::FD_CLOEXEC) })?;
    // SAFETY: it is open, and has no other owner: Rust opens all of its own close-on-exec.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}

/// Whether our parent left a listener open as `number`. It does not touch the descriptor.
pub(crate) fn is_passed_listener(number: RawFd) -> bool {
    flags_of_passed(number).is_ok() && {
        // SAFETY: it is open, and nothing in this process owns it, so nothing closes it meanwhile.
        let socket = unsafe { BorrowedFd::borrow_raw(number) };
        is_stream_listener(socket) || cfg!(feature = "dgram") && is_for_datagrams(socket)
    }
}

fn flags_of_passed(number: RawFd) -> io::Result<c_int> {
    // SAFETY: takes no pointer.
    let flags = unsafe { libc::fcntl(number, libc::F_GETFD) };
    check(flags)?;
    // Such a descriptor cannot have come through `exec`, or else it has been taken already.
    if flags & libc::FD_CLOEXEC != 0 || number <= libc::STDERR_FILENO {
        return Err(io::Error::other("it was not passed to this process"));
    }
    Ok(flags)
}

/// Reads a variable that is meant for this process alone, and keeps it from our children.
pub(crate) fn take_variable(name: &str) -> Option<OsString> {
    let value = env::var_os(name)?;
    hide_variable(name);
    Some(value).filter(|value| !value.is_empty())
}

/// `remove_var` would edit the list of variables while another thread may be reading it. POSIX
/// allows another way: put a whole new list in its place. The old one is left as it is, and the new
/// one is never freed, so a reader that has begun on either can finish.
fn hide_variable(name: &str) {
    unsafe extern "C" {
        static mut environ: *mut *mut c_char;
    }
    // SAFETY: `environ` is an aligned pointer that lasts as long as the process.
    let list = unsafe { AtomicPtr::from_ptr(&raw mut environ) };
    let prefix = format!("{name}=");
    // Again if another thread has hidden a variable meanwhile.
    let _ = list.fetch_update(SeqCst, SeqCst, |old| {
        // SAFETY: the list ends in a null, and each entry before it is a C string. Whoever changes
        // the environment in place has promised that no other thread is reading it.
        let entries = (0..).map(|index| unsafe { *old.add(index) }).take_while(|it| !it.is_null());
        // SAFETY: as above.
        let text = |entry: *mut c_char| unsafe { CStr::from_ptr(entry) }.to_bytes();
        let kept = entries.filter(|&entry| !text(entry).starts_with(prefix.as_bytes()));
        Some(Vec::from_iter(kept.chain([ptr::null_mut()])).leak().as_mut_ptr())
    });
}

pub(crate) fn is_stream_listener(socket: BorrowedFd) -> bool {
    // Not every system answers the second question.
    socket_option(socket, libc::SO_TYPE) == Some(libc::SOCK_STREAM)
        && socket_option(socket, libc::SO_ACCEPTCONN) != Some(0)
}

pub(crate) fn is_for_datagrams(socket: BorrowedFd) -> bool {
    socket_option(socket, libc::SO_TYPE) == Some(libc::SOCK_DGRAM)
}

fn socket_option(socket: BorrowedFd, name: c_int) -> Option<c_int> {
    super::read_option(socket, name, size_of::<c_int>()).ok().map(|(value, _)| value)
}
