//! Signals: what they did before we caught them, unblocking them, and sending them.

use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};
use std::{io, ptr};

use libc::{c_int, pid_t};

/// What the process does when a signal arrives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Disposition {
    Default,
    Ignored,
    Handled,
}

/// What `signal` did when this was first asked. So ask before catching it: signal-hook never
/// removes its handler, which would then pass for the application's.
pub(crate) fn original_disposition(signal: c_int) -> Disposition {
    static FOUND: Mutex<Vec<(c_int, Disposition)>> = Mutex::new(Vec::new());
    let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&(_, earlier)) = found.iter().find(|it| it.0 == signal) {
        return earlier;
    }
    let now = disposition(signal);
    found.push((signal, now));
    now
}

fn disposition(signal: c_int) -> Disposition {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action it only writes the present one, and all zeroes is a valid one.
    let action = unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init()
    };
    match action.sa_sigaction {
        libc::SIG_DFL => Disposition::Default,
        libc::SIG_IGN => Disposition::Ignored,
        _ => Disposition::Handled,
    }
}

/// A blocked signal stays blocked across `exec`, and installing a handler does not change that.
pub(crate) fn unblock_signal(signal: c_int) -> io::Result<()> {
    let mut set = MaybeUninit::<libc::sigset_t>::uninit();
    // SAFETY: `sigemptyset` initialises the set before the other two calls read it.
    let error = unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, set.as_ptr(), ptr::null_mut())
    };
    if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error)) }
}

/// Sends SIGTERM to one process.
pub(crate) fn terminate(pid: u32) -> io::Result<()> {
    signal_process(pid, libc::SIGTERM)
}

pub(crate) fn signal_process(pid: u32, signal: c_int) -> io::Result<()> {
    // SAFETY: takes no pointer.
    super::check(unsafe { libc::kill(one_process(pid)?, signal) })
}

/// Sends SIGKILL to the process group that `leader` began. A signal handler may call it.
pub(crate) fn kill_group(leader: u32) -> io::Result<()> {
    // SAFETY: takes no pointer.
    super::check(unsafe { libc::kill(-one_process(leader)?, libc::SIGKILL) })
}

/// To `kill`, 0 means our own group and -1 means every process.
pub(super) fn one_process(pid: u32) -> io::Result<pid_t> {
    pid_t::try_from(pid).ok().filter(|&pid| pid > 1).ok_or(io::ErrorKind::InvalidInput.into())
}
