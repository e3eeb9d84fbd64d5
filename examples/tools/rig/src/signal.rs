//! Sending signals.

use std::{fmt, io};

use signal_hook::low_level::signal_name;

/// A signal, by its number. It displays as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(pub i32);

#[allow(missing_docs, reason = "these are the system's own names")]
impl Signal {
    pub const CONT: Signal = Signal(libc::SIGCONT);
    pub const INT: Signal = Signal(libc::SIGINT);
    pub const KILL: Signal = Signal(libc::SIGKILL);
    pub const STOP: Signal = Signal(libc::SIGSTOP);
    pub const TERM: Signal = Signal(libc::SIGTERM);
}

impl Signal {
    /// By the name that `kill -s` takes, such as `USR2`.
    pub fn named(name: &str) -> Option<Signal> {
        (1..32).map(Signal).find(|signal| signal.to_string().strip_prefix("SIG") == Some(name))
    }

    /// Sends it to one process.
    pub fn send_to(self, pid: u32) -> io::Result<()> {
        self.kill(checked(pid)?)
    }

    pub(crate) fn send_to_group(self, leader: u32) -> io::Result<()> {
        self.kill(-checked(leader)?)
    }

    fn kill(self, target: libc::pid_t) -> io::Result<()> {
        // SAFETY: `kill` touches no memory.
        if unsafe { libc::kill(target, self.0) } == 0 {
            return Ok(());
        }
        let error = io::Error::last_os_error();
        Err(io::Error::new(error.kind(), format!("cannot send {self} to {target}: {error}")))
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(signal_name(self.0).unwrap_or("a signal"))
    }
}

/// To `kill`, 0 means our own group and -1 means every process.
fn checked(pid: u32) -> io::Result<libc::pid_t> {
    let id = libc::pid_t::try_from(pid).ok().filter(|&id| id > 1);
    id.ok_or_else(|| io::Error::other(format!("{pid} is not the id of a child process")))
}
