//! What a successor inherits: descriptors, an ignored signal, a process group and an executable.

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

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

pub(crate) fn process_group() -> libc::pid_t {
    // SAFETY: takes no pointer.
    unsafe { libc::getpgrp() }
}

pub(crate) fn join_process_group(group: libc::pid_t) -> io::Result<()> {
    // SAFETY: takes no pointer.
    super::check(unsafe { libc::setpgid(0, group) })
}

/// The path that this process was started by, with its symbolic links unresolved: a deployment
/// may point one of them at a new release. It may be relative.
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
    Ok(OsStr::from_bytes(given).into())
}

/// The path of the executable, as it is now.
#[cfg(not(target_os = "linux"))]
pub(crate) fn executable_path() -> io::Result<PathBuf> {
    env::current_exe()
}
