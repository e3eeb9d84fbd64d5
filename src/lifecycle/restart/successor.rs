//! The child process of a hot restart, together with all that it starts.
//!
//! It may be a wrapper script, or have helpers, so it starts in a process group of its own, which
//! one call can kill. But a terminal sends Ctrl-C to the group that the service began in. So a
//! successor that takes over goes back to that one.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use crate::child::Child;
use crate::sys::{self, inherit::take_variable, watchdog};
use crate::{Loop, Signal};

/// Apart from the offer, whose format is fixed. A release that does not know it ignores it.
const GROUP_VARIABLE: &str = "LASTCALL_PROCESS_GROUP";

pub(super) struct Successor(Child);

impl Successor {
    /// `on_exit` is told how it ended.
    pub fn spawn(
        lp: &mut Loop,
        command: &mut Command,
        on_exit: impl FnOnce(&mut Loop, String) + 'static,
    ) -> io::Result<Successor> {
        let child =
            Child::spawn(lp, command.env(GROUP_VARIABLE, sys::process_group().to_string()))?;
        // It is meant to outlive this process.
        child.unref(lp);
        child.on_exit(|lp, status| on_exit(lp, describe(status)));
        // Or it would take the watchdog's exit for a crash, and go on serving after a stop signal.
        watchdog::set_group_to_kill(Some(child.pid()));
        Ok(Successor(child))
    }

    pub fn id(&self) -> u32 {
        self.0.pid()
    }

    /// It has the listeners, and must outlive this process.
    pub fn release(&self) {
        watchdog::set_group_to_kill(None);
    }

    pub fn kill(&self) {
        watchdog::set_group_to_kill(None);
        // The group may have outlived the child, or the child have left the group.
        let _ = sys::kill_group(self.id());
        self.0.kill(Signal::KILL);
    }
}

fn describe(ended: io::Result<ExitStatus>) -> String {
    match ended.map(|status| (status.code(), status.signal())) {
        Ok((Some(code), _)) => format!("exited with code {code}"),
        Ok((_, Some(signal))) => format!("was ended by signal {signal}"),
        // Other code in this process has reaped it.
        _ => "ended".into(),
    }
}

/// The process group of this process's predecessor.
#[derive(Clone, Copy)]
pub(super) struct ServiceGroup(i32);

impl ServiceGroup {
    pub fn take_from_env() -> Option<ServiceGroup> {
        take_variable(GROUP_VARIABLE)?.to_str()?.parse().ok().map(ServiceGroup)
    }

    pub fn join(self) {
        // Nobody is left in it, or a wrapper has begun a new session. No Ctrl-C is due either way.
        if let Err(error) = sys::join_process_group(self.0) {
            log::debug!("cannot join process group {}: {error}", self.0);
        }
    }
}
