//! A command in a process group of its own, so that all it starts can be ended with it.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, ChildStderr, ChildStdout, Command, ExitStatus};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::Signal;
use crate::watched::Watched;

/// The process group of every live [`Child`].
static GROUPS: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// How and when a process ended.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// The status of the command that was started.
    pub status: ExitStatus,
    /// When the end was seen.
    pub at: Instant,
}

/// A running command. Dropping it kills its whole process group.
#[derive(Debug)]
pub struct Child {
    child: process::Child,
    exit: Watched<Option<Exit>>,
}

impl Child {
    /// Starts `command`, with the standard streams that it names.
    pub fn spawn(command: &mut Command) -> io::Result<Child> {
        // Locked first, so that an interrupt cannot come between starting and listing.
        let mut groups = GROUPS.lock().unwrap();
        let child = command.process_group(0).spawn().map_err(|error| {
            let program = command.get_program();
            io::Error::new(error.kind(), format!("cannot start {program:?}: {error}"))
        })?;
        let (pid, exit) = (child.id(), Watched::default());
        groups.push(pid);

        let report = exit.clone();
        thread::spawn(move || {
            let ended = await_status(pid).map(|status| Exit { status, at: Instant::now() });
            report.update(|exit| *exit = ended);
        });
        Ok(Child { child, exit })
    }

    /// The id of the command's process, and of its group.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its stdout, if the command piped it.
    pub fn stdout(&mut self) -> &mut Option<ChildStdout> {
        &mut self.child.stdout
    }

    /// Its stderr, if the command piped it.
    pub fn stderr(&mut self) -> &mut Option<ChildStderr> {
        &mut self.child.stderr
    }

    /// Signals this process, and not its children.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        signal.send_to(self.id())
    }

    /// Signals the whole group, so that a server is reached behind a shell or a script.
    pub fn signal_group(&self, signal: Signal) -> io::Result<()> {
        signal.send_to_group(self.id())
    }

    /// Kills whatever is left of the group.
    pub fn kill(&self) {
        // This fails only if nothing is left.
        let _ = self.signal_group(Signal::KILL);
    }

    /// Waits for this process alone. `None` means that it is still running after `bound`.
    pub fn wait(&self, bound: Duration) -> Option<Exit> {
        *self.exit.wait(bound, Option::is_some)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        // In case it has moved itself to another group.
        let _ = self.child.kill();
        GROUPS.lock().unwrap().retain(|&group| group != self.id());
        let _ = self.child.wait();
    }
}

/// Makes Ctrl-C, SIGTERM and SIGHUP kill every [`Child`] before they end this process.
///
/// A signal runs no destructors, and the terminal's Ctrl-C does not reach another process group.
/// Calls after the first do nothing.
pub fn kill_on_interrupt() -> io::Result<()> {
    static IS_LISTENING: Mutex<bool> = Mutex::new(false);
    let mut is_listening = IS_LISTENING.lock().unwrap();
    if !*is_listening {
        let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
        thread::spawn(move || signals.forever().for_each(kill_all_and_die));
        *is_listening = true;
    }
    Ok(())
}

fn kill_all_and_die(signal: i32) {
    // Held to the end, so that no other child starts.
    let groups = GROUPS.lock().unwrap();
    for &group in groups.iter() {
        let _ = Signal::KILL.send_to_group(group);
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Waits without reaping, so that the id is not reused while a [`Child`] can still signal it.
fn await_status(pid: u32) -> Option<ExitStatus> {
    // SAFETY: `siginfo_t` is plain data, for which zeros are valid.
    let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
    // SAFETY: `info` outlives the call.
    while unsafe { libc::waitid(libc::P_PID, pid, &mut info, libc::WEXITED | libc::WNOWAIT) } != 0 {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return None;
        }
    }
    // SAFETY: `waitid` has filled in the fields that describe a child.
    let number = unsafe { info.si_status() };
    // As `wait` encodes it: an exit code in the second byte, or a signal in the first.
    Some(ExitStatus::from_raw(if info.si_code == libc::CLD_EXITED { number << 8 } else { number }))
}
