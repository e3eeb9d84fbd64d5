//! The child process of a hot restart, together with all that it starts.
//!
//! It may be a wrapper script, or have helpers, so it starts in a process group of its own, which
//! one call can kill. But a terminal sends Ctrl-C to the group that the service began in. So a
//! successor that takes over goes back to that one.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use crate::sys::{self, inherit::take_variable, watchdog};

/// Apart from the offer, whose format is fixed. A release that does not know it ignores it.
const GROUP_VARIABLE: &str = "LASTCALL_PROCESS_GROUP";

pub(super) struct Successor(Child);

impl Successor {
    pub fn spawn(command: &mut Command) -> io::Result<Successor> {
        command.env(GROUP_VARIABLE, sys::process_group().to_string()).process_group(0);
        let child = command.spawn()?;
        // Or it would take the watchdog's exit for a crash, and go on serving after a stop signal.
        watchdog::set_group_to_kill(Some(child.id()));
        Ok(Successor(child))
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// It has the listeners, and must outlive this process.
    pub fn release(&self) {
        watchdog::set_group_to_kill(None);
    }

    pub fn kill(&mut self) {
        watchdog::set_group_to_kill(None);
        // These fail only if nothing is left. The second is for a child that has left its group.
        let _ = sys::kill_group(self.id());
        let _ = self.0.kill();
    }

    /// How it ended, or `None` if it has not.
    pub fn reap(&mut self) -> Option<String> {
        self.0.try_wait().transpose().map(describe)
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
