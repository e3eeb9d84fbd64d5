//! What only Linux can do to a child process and its listeners.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{self, Command};

use libc::{BPF_ABS, BPF_LD, BPF_W, c_int};

use super::{DROP, KEEP, attach_filter, bind_to_interface, skip_unless, step};
use crate::sys::check;

/// Has the kernel send the child SIGKILL when the thread that starts it ends.
pub(crate) fn die_with_parent(command: &mut Command) {
    let parent = process::id();
    let ask = move || {
        // SAFETY: takes no pointer.
        check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) })?;
        // The parent may have died before we asked.
        if parent_id() == parent { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::ESRCH)) }
    };
    // SAFETY: this runs between `fork` and `exec`, where it must not lock or allocate, and does not.
    unsafe { command.pre_exec(ask) };
}

/// Makes this process, and not PID 1, the new parent of each descendant whose own parent dies.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    // SAFETY: takes no pointer.
    check(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) })
}

/// Our own copy of a descriptor of another process. It takes the right to debug that process.
pub(crate) fn copy_descriptor(pid: u32, number: RawFd) -> io::Result<OwnedFd> {
    let own = |result: libc::c_long| {
        // SAFETY: both calls below return a new descriptor, which nothing else owns.
        check(result as c_int).map(|()| unsafe { OwnedFd::from_raw_fd(result as RawFd) })
    };
    // SAFETY: takes no pointer.
    let process = own(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) })?;
    // SAFETY: takes no pointer.
    own(unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0) })
}

/// Makes a listener on every interface refuse other machines.
pub(crate) fn bind_to_loopback(listener: BorrowedFd) -> io::Result<()> {
    const LOOPBACK_INDEX: c_int = 1;
    bind_to_interface(listener, LOOPBACK_INDEX)
}

/// A filter that drops whatever has not come through a loopback device.
pub(crate) fn drop_foreign_packets(listener: BorrowedFd) -> io::Result<()> {
    let device_type =
        step(BPF_LD | BPF_W | BPF_ABS, (libc::SKF_AD_OFF + libc::SKF_AD_HATYPE) as u32);
    attach_filter(listener, &[device_type, skip_unless(libc::ARPHRD_LOOPBACK.into()), KEEP, DROP])
}
