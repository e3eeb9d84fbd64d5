//! The supervisor's part: SIGTERM, a wait, and SIGKILL for what is left.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use process_rig::{Process, Signal};

use crate::cause::Cause;

/// From the first process's exit to the kill, so that the clients can tell the losses of one from
/// those of the other.
const KILL_DELAY: Duration = Duration::from_millis(100);

/// Who gets SIGTERM.
#[derive(Clone, Copy)]
pub enum Recipient {
    Group,
    FirstProcess,
}

pub enum Ending {
    /// The server ended, `drain` after the signal.
    Exited { status: ExitStatus, drain: Duration },
    /// It outlasted the bound, and was killed.
    Hung,
}

/// What has been done to the server so far. Each is noted just before it is done.
#[derive(Default)]
pub struct Stop {
    signalled: OnceLock<Instant>,
    killed: OnceLock<(Instant, Cause)>,
}

impl Stop {
    /// Blocks until the server has ended or been killed.
    pub fn run(&self, process: &Process, to: Recipient, bound: Duration) -> io::Result<Ending> {
        let signalled = *self.signalled.get_or_init(Instant::now);
        let exit = match to {
            Recipient::Group => {
                process.child.signal_group(Signal::TERM)?;
                process.wait(bound)
            }
            Recipient::FirstProcess => {
                process.child.signal(Signal::TERM)?;
                process.child.wait(bound).inspect(|_| {
                    thread::sleep(KILL_DELAY);
                    self.kill(process, Cause::LeftBehind);
                })
            }
        };
        let Some(exit) = exit else {
            self.kill(process, Cause::NeverExited);
            return Ok(Ending::Hung);
        };
        Ok(Ending::Exited { status: exit.status, drain: exit.at - signalled })
    }

    /// Runs `script` in place of the signal, and blocks until it has ended.
    pub fn deploy(&self, script: &str, port: u16, bound: Duration) -> Result<Ending> {
        let began = *self.signalled.get_or_init(Instant::now);
        let mut shell = Command::new("sh");
        let process = Process::spawn(shell.args(["-c", script]).env("PORT", port.to_string()))?;
        let exit =
            process.wait(bound).with_context(|| format!("`{script}` took over {bound:?}"))?;
        ensure!(exit.status.success(), "`{script}` failed:\n{}", process.log.tail());
        Ok(Ending::Exited { status: exit.status, drain: exit.at - began })
    }

    fn kill(&self, process: &Process, why: Cause) {
        self.killed.get_or_init(|| (Instant::now(), why));
        process.child.kill();
    }

    pub fn had_begun(&self, at: Instant) -> bool {
        self.signalled.get().is_some_and(|&signalled| signalled <= at)
    }

    /// The cause of a loss. What the client saw counts only between the signal and the kill.
    pub fn blame(&self, seen: Cause, at: Instant) -> Cause {
        match self.killed.get() {
            Some(&(killed, why)) if killed <= at => why,
            _ if self.had_begun(at) => seen,
            _ => Cause::LostBeforeSignal,
        }
    }
}
