//! Letting a child process inherit chosen descriptors.

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Keeps each of `numbers` open, under the same number, in the child that `command` starts.
pub(crate) fn pass_descriptors(command: &mut Command, numbers: Vec<RawFd>) {
    // SAFETY: takes no pointer.
    let keep_open =
        |&number: &RawFd| super::check(unsafe { libc::fcntl(number, libc::F_SETFD, 0) });
    // SAFETY: this runs between `fork` and `exec`, where it must not lock or allocate, and does not.
    unsafe { command.pre_exec(move || numbers.iter().try_for_each(keep_open)) };
}
