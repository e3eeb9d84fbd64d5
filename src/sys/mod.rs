//! Every call into libc, and so all of the crate's `unsafe`.
//!
//! What Linux alone can do is in `linux`; `posix` has the same names for other systems.

#![allow(unsafe_code)]

#[cfg(feature = "child")]
mod child;
mod descriptors;
#[cfg(feature = "files")]
pub(crate) mod files;
pub(crate) mod inherit;
#[cfg_attr(all(target_os = "linux", not(lastcall_posix)), path = "linux/mod.rs")]
#[cfg_attr(any(not(target_os = "linux"), lastcall_posix), path = "posix/mod.rs")]
mod platform;
#[cfg(feature = "restart")]
mod restart;
mod signals;
#[cfg(feature = "logging")]
mod stderr;
mod time_request;
pub(crate) mod watchdog;

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};

use libc::c_int;

#[cfg(feature = "child")]
pub(crate) use child::*;
pub(crate) use descriptors::*;
pub(crate) use platform::*;
#[cfg(feature = "restart")]
pub(crate) use restart::*;
pub(crate) use signals::*;
#[cfg(feature = "logging")]
pub(crate) use stderr::Stderr;
pub(crate) use time_request::TimeRequest;

/// Nanoseconds on the clock that `Instant` uses on Linux.
pub(crate) fn monotonic_nanos() -> u64 {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is valid for the write, and all zeroes is a valid `timespec`.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, time.as_mut_ptr());
        time.assume_init()
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Appends at most `most` bytes from a socket to `buffer`. Unlike `Read`, it need not zero the
/// space first, so the pages of a large buffer stay untouched until input fills them.
#[inline(always)]
pub(crate) fn receive(socket: BorrowedFd, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
    if buffer.capacity() - buffer.len() < most {
        buffer.reserve_exact(most);
    }
    let space = buffer.spare_capacity_mut().as_mut_ptr();
    // SAFETY: `space` has room for `most` bytes, which is all that the kernel may write.
    let received = unsafe { libc::recv(socket.as_raw_fd(), space.cast(), most, 0) };
    let received = usize::try_from(received).map_err(|_| io::Error::last_os_error())?;
    // SAFETY: the kernel has initialised that many bytes past the old length.
    unsafe { buffer.set_len(buffer.len() + received) };
    Ok(received)
}

/// Resizes a listener's accept queue. mio fixes it at 128; listening again changes it.
pub(crate) fn set_backlog(listener: BorrowedFd, backlog: c_int) -> io::Result<()> {
    // SAFETY: takes no pointer.
    check(unsafe { libc::listen(listener.as_raw_fd(), backlog) })
}

/// What overflows its queue is lost, so this asks for a long one. The kernel caps it at
/// `net.core.rmem_max`, and a system that refuses keeps its default.
#[cfg(feature = "dgram")]
pub(crate) fn bind_udp(address: std::net::SocketAddr) -> io::Result<std::net::UdpSocket> {
    use std::os::fd::AsFd;

    const QUEUE_BYTES: c_int = 4 << 20;
    let socket = std::net::UdpSocket::bind(address)?;
    let _ = set_option(socket.as_fd(), libc::SOL_SOCKET, libc::SO_RCVBUF, QUEUE_BYTES);
    socket.set_nonblocking(true).map(|()| socket)
}

/// Makes the coming `close` send a reset and drop unsent output, instead of a tidy FIN.
pub(crate) fn reset_on_close(socket: BorrowedFd) -> io::Result<()> {
    set_option(socket, libc::SOL_SOCKET, libc::SO_LINGER, libc::linger { l_onoff: 1, l_linger: 0 })
}

/// Turns off Nagle's algorithm: we batch writes ourselves, so it could only add delay.
pub(crate) fn set_no_delay(socket: BorrowedFd) -> io::Result<()> {
    set_option::<c_int>(socket, libc::IPPROTO_TCP, libc::TCP_NODELAY, 1)
}

/// Whether `accept` failed over the one connection it was taking, and the next may well succeed.
pub(crate) fn is_one_connections_fault(error: &io::Error) -> bool {
    use libc::*;
    matches!(
        error.raw_os_error(),
        Some(ECONNABORTED | ECONNRESET | EINTR | EPERM | EPROTO | ENOPROTOOPT | EOPNOTSUPP)
            | Some(ENETDOWN | ENETUNREACH | EHOSTDOWN | EHOSTUNREACH)
    )
}

fn set_option<T>(socket: BorrowedFd, level: c_int, name: c_int, value: T) -> io::Result<()> {
    let (pointer, size) = ((&raw const value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: the kernel reads `size` bytes from `value`, which outlives the call.
    check(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, pointer, size) })
}

/// The option's value, and the length that the kernel reports. `length` is at most a `c_int`'s.
fn read_option(socket: BorrowedFd, name: c_int, length: usize) -> io::Result<(c_int, usize)> {
    let (mut value, mut length): (c_int, _) = (0, length as libc::socklen_t);
    let (socket, pointer) = (socket.as_raw_fd(), (&raw mut value).cast());
    // SAFETY: the kernel writes at most `length` bytes to `value`.
    check(unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, name, pointer, &mut length) })?;
    Ok((value, length as usize))
}

fn check(result: c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
