//! Child processes on the loop, with no thread. Their pipes are the streams of [`fd`](crate::fd).
//!
//! It needs the Cargo [feature](crate#features) `child`.
//!
//! ```
//! use std::process::{Command, Stdio};
//! use lastcall::{Loop, child::Child};
//!
//! let mut lp = Loop::new()?;
//! let mut sort = Command::new("sort");
//! let child = Child::spawn(&mut lp, sort.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
//! child.stdin().write("pear\napple\n")?;
//! child.stdin().end();
//! child.stdout().on_line(|_, _, line| println!("{line}"));
//! child.on_close(|_, status| assert!(status.is_ok_and(|status| status.success())));
//! assert_eq!(lp.run()?.code(), 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod group;
mod orphans;
mod pipes;
mod port;
pub(crate) mod process;
mod stopping;

use std::cell::Cell;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::{fmt, io};

pub use group::ProcessGroup;
pub use orphans::reap_orphans;
use pipes::Pipes;
pub use port::{Port, PortListener};
use process::{Process, Status, as_result, cannot_start};

use crate::fd::{Readable, Writable};
use crate::wait::Latch;
use crate::{Loop, Signal, Timer};

/// A child process. Clones are the same child, and dropping them does nothing to it.
///
/// Until it has [closed](Self::on_close) it keeps the loop alive, and a shutdown waits for it. If it
/// is still running a second before that wait must end, it gets SIGTERM, then SIGKILL, and the exit
/// code is 1. So [kill](Self::kill) one that never ends by itself from
/// [`on_drain`](crate::Lifecycle::on_drain), and give one that must finish a
/// [critical section](crate::Lifecycle::critical_section).
///
/// If little time is left, it gets at least half of that before each signal. For a child that a closing
/// resource starts, the times count back from the whole shutdown's deadline. If the loop is dropped,
/// the child gets SIGKILL, and the drop waits up to 250 ms to reap it.
///
/// The loop learns of an exit from SIGCHLD, and reaps only its own children. That signal's handler
/// stays installed, and can interrupt system calls on other threads.
#[derive(Clone)]
pub struct Child(Rc<Shared>);

struct Shared {
    process: Rc<Process>,
    pipes: Pipes,
    closed: Latch<Status>,
    next_step: Cell<stopping::Step>,
    step_timer: Cell<Option<Timer>>,
}

impl Child {
    /// Starts `command`. Its standard streams are this process's, unless it says
    /// [`Stdio::piped`](std::process::Stdio::piped) or something else.
    ///
    /// The child gets a process group of its own, so a terminal's Ctrl-C does not reach it, and
    /// it cannot read from that terminal.
    ///
    /// It starts with no signal blocked, and with the default actions for SIGPIPE, SIGINT, SIGQUIT,
    /// SIGTERM, SIGUSR1, SIGUSR2 and SIGWINCH.
    ///
    /// # Errors
    /// If it cannot be started. The error names the program.
    pub fn spawn(lp: &mut Loop, command: &mut Command) -> io::Result<Child> {
        let process = Process::spawn(lp, command.process_group(0))?;
        let pipes = Pipes::take(lp, &mut process.child.borrow_mut());
        let pipes = pipes
            .inspect_err(|_| process.kill_and_reap())
            .map_err(|why| cannot_start(command, why))?;
        let (closed, (next_step, step_timer)) =
            (Latch::new(lp.callback_queue()), Default::default());
        let child = Child(Rc::new(Shared { process, pipes, closed, next_step, step_timer }));
        let (reader, planner) = (Rc::downgrade(&child.0), child.clone());
        child.on_exit(move |lp, _| {
            let Some(child) = reader.upgrade().map(Child) else { return };
            // Behind the other listeners, which may yet ask for the output.
            lp.callback_queue().defer(move |lp| child.finish_reading(lp));
        });
        let deadline = lp.on_deadline_change(move |lp, left| planner.plan_within(lp, Some(left)));
        child.on_close(move |lp, _| lp.remove_deadline_listener(deadline));
        child.add_ref(lp);
        Ok(child)
    }

    /// Its process id. Once it has exited, the system may give that to another process.
    pub fn pid(&self) -> u32 {
        self.0.process.pid()
    }

    /// Its standard input, which closes when it exits.
    ///
    /// # Panics
    /// If the command did not ask for a pipe there.
    #[track_caller]
    pub fn stdin(&self) -> &Writable {
        self.0.pipes.stdin.as_ref().expect("the command's stdin is not Stdio::piped()")
    }

    /// Its standard output. The child blocks when the pipe is full, so listen to it. What nobody
    /// listens to by the time of the exit is discarded.
    ///
    /// # Panics
    /// If the command did not ask for a pipe there.
    #[track_caller]
    pub fn stdout(&self) -> &Readable {
        self.0.pipes.stdout.as_ref().expect("the command's stdout is not Stdio::piped()")
    }

    /// Its standard error, likewise.
    ///
    /// # Panics
    /// If the command did not ask for a pipe there.
    #[track_caller]
    pub fn stderr(&self) -> &Readable {
        self.0.pipes.stderr.as_ref().expect("the command's stderr is not Stdio::piped()")
    }

    /// Calls `listener` once the child has exited. Some of its output may still be unread.
    ///
    /// The status is an error only if other code in this process has reaped the child.
    pub fn on_exit(&self, listener: impl FnOnce(&mut Loop, io::Result<ExitStatus>) + 'static) {
        self.0.process.on_exit(listener);
    }

    /// Like [`on_exit`](Self::on_exit), but only after the last of its output. If a process that it
    /// started keeps its pipes open, they are read for one more second.
    /// You still get all that the child itself wrote, however long you have paused the stream.
    pub fn on_close(&self, listener: impl FnOnce(&mut Loop, io::Result<ExitStatus>) + 'static) {
        self.0.closed.on_open(|lp, status| listener(lp, as_result(status)));
    }

    /// Sends `signal` to the child and the rest of its process group, and says whether it did. It
    /// sends nothing once the child has exited.
    pub fn kill(&self, signal: Signal) -> bool {
        self.0.process.kill(signal)
    }

    /// Stops it from keeping the loop alive. A shutdown then neither waits for it nor signals it, so
    /// it can outlive this process. Its pipes cannot.
    /// If the loop is dropped and the program goes on, nothing reaps it.
    pub fn unref(&self, lp: &mut Loop) {
        self.0.process.guard.take();
        self.plan_within(lp, lp.drain_time_left());
    }

    /// Undoes [`unref`](Self::unref).
    #[doc(alias = "ref")]
    pub fn add_ref(&self, lp: &mut Loop) {
        if !self.0.process.has_ref() && !self.0.closed.is_open() {
            self.0.process.guard.replace(Some(lp.guard(self.0.process.name.clone())));
            self.plan_within(lp, lp.drain_time_left());
        }
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Child").field(&self.0.process.name).finish()
    }
}
