//! Reaping processes that we did not start.
//!
//! A process whose parent dies is given a new one, usually PID 1. Once it exits, it stays in the
//! process table as a *zombie* until that parent reaps it.

use std::io;
use std::time::Duration;

use super::process::awaited;
use crate::{Loop, Signal, sys};

/// The system shows one exited child at a time. If that is a `Child`, its loop has this long to
/// reap it before we look again.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(5);

/// Reaps the orphans that this process inherits, as PID 1 in a container must. On Linux it also
/// makes this process inherit its own descendants, whatever its pid.
///
/// Every [`Child`](super::Child) and [`ProcessGroup`](super::ProcessGroup) still gets its status.
/// A child that was started in any other way looks just like an orphan, and is reaped as one.
///
/// # Errors
/// If SIGCHLD cannot be registered.
pub fn reap_orphans(lp: &mut Loop) -> io::Result<()> {
    let listener = lp.on_signal(Signal::CHLD, reap_exited)?;
    lp.set_label(listener, "the reaping of orphans");
    if let Err(error) = sys::adopt_orphans() {
        log::debug!("orphans will go to PID 1: {error}");
    }
    reap_exited(lp);
    Ok(())
}

fn reap_exited(lp: &mut Loop) {
    let awaited = awaited();
    while let Some(pid) = sys::exited_child() {
        if awaited.contains(&pid) {
            let timer = lp.set_timeout(LOOK_AGAIN_AFTER, reap_exited);
            return lp.unref(timer);
        }
        sys::reap(pid);
    }
}
