//! What a child process inherits: descriptors, ignored and blocked signals, and a process group.
//! And finding the children that have exited.

use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{io, ptr};

use super::{Disposition, original_disposition};

/// Keeps each of `numbers` open, under the same number, in the child that `command` starts.
pub(crate) fn pass_descriptors(command: &mut Command, numbers: Vec<RawFd>) {
    // SAFETY: takes no pointer.
    let keep_open =
        |&number: &RawFd| super::check(unsafe { libc::fcntl(number, libc::F_SETFD, 0) });
    // SAFETY: this runs between `fork` and `exec`, where it must not lock or allocate, and does not.
    unsafe { command.pre_exec(move || numbers.iter().try_for_each(keep_open)) };
}

/// If this process began with SIGHUP ignored, so does the child. `exec` would see to that only
/// until we caught the signal, as it resets a caught one to its default action.
pub(crate) fn keep_nohup(command: &mut Command) {
    if original_disposition(libc::SIGHUP) == Disposition::Ignored {
        let ignore = || {
            // SAFETY: installs no handler.
            unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
            Ok(())
        };
        // SAFETY: as above.
        unsafe { command.pre_exec(ignore) };
    }
}

/// Blocked and ignored signals stay so across `exec`, and few programs expect that. Rust ignores
/// SIGPIPE, and a shell ignores SIGINT and SIGQUIT for a background job. `nohup` is left in force.
pub(crate) fn reset_signals(command: &mut Command) {
    let reset = || {
        let mut none = MaybeUninit::<libc::sigset_t>::uninit();
        // SAFETY: installs no handler, and `sigemptyset` initialises the set before it is read.
        super::check(unsafe {
            for signal in [libc::SIGPIPE, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut())
        })
    };
    // SAFETY: as above.
    unsafe { command.pre_exec(reset) };
}

pub(crate) fn process_group() -> libc::pid_t {
    // SAFETY: takes no pointer.
    unsafe { libc::getpgrp() }
}

pub(crate) fn join_process_group(group: libc::pid_t) -> io::Result<()> {
    // SAFETY: takes no pointer.
    super::check(unsafe { libc::setpgid(0, group) })
}

/// Gives the child a session, and so a process group, of its own. Our terminal then sends it no
/// signal: not Ctrl-C, and not the SIGTTIN or SIGTTOU that stop a background job that uses it.
pub(crate) fn start_session(command: &mut Command) {
    // SAFETY: takes no pointer.
    let start = || super::check(unsafe { libc::setsid() });
    // SAFETY: this runs between `fork` and `exec`, where it must not lock or allocate, and does not.
    unsafe { command.pre_exec(start) };
}

/// A child of ours that has exited and is not yet reaped. It is left that way.
pub(crate) fn exited_child() -> Option<u32> {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: the pointer is valid for the write, and all zeroes is a valid `siginfo_t`.
    let pid = unsafe {
        libc::waitid(libc::P_ALL, 0, info.as_mut_ptr(), options);
        info.assume_init().si_pid()
    };
    u32::try_from(pid).ok().filter(|&pid| pid != 0)
}

/// Reaps a child that has exited, and throws its status away.
pub(crate) fn reap(child: u32) {
    // SAFETY: the pointer may be null.
    unsafe { libc::waitpid(child as libc::pid_t, ptr::null_mut(), libc::WNOHANG) };
}
