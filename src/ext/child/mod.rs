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

mod ending;
mod group;
mod orphans;
mod pipes;
mod port;
mod process;
mod stopping;

use std::cell::{Cell, RefCell};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::{fmt, io};

pub use group::ProcessGroup;
pub use orphans::reap_orphans;
use pipes::Pipes;
pub use port::{Port, PortListener};
use process::{Process, Status};

use crate::fd::{Readable, Writable};
use crate::wait::Latch;
use crate::{Guard, Loop, Signal, Timer};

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
    /// For the log.
    name: String,
    process: Process,
    pipes: Pipes,
    /// Held while it is referenced and has not closed.
    guard: RefCell<Option<Guard>>,
    exited: Latch<Status>,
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
        Child::spawn_as_given(lp, command.process_group(0))
    }

    fn spawn_as_given(lp: &mut Loop, command: &mut Command) -> io::Result<Child> {
        let program = command.get_program().to_string_lossy().into_owned();
        let started = ending::watch(lp, |lp| Child::start(lp, command, &program));
        started.map_err(|why| io::Error::new(why.kind(), format!("cannot start {program}: {why}")))
    }

    fn start(lp: &mut Loop, command: &mut Command, program: &str) -> io::Result<Child> {
        let process = Process::spawn(command)?;
        let pipes = Pipes::take(lp, &mut process.child.borrow_mut());
        let pipes = pipes.inspect_err(|_| process.kill_and_reap())?;
        let child = Child(Rc::new(Shared {
            name: format!("child process {} ({program})", process.pid()),
            process,
            pipes,
            guard: RefCell::new(None),
            exited: Latch::new(lp.callback_queue()),
            closed: Latch::new(lp.callback_queue()),
            next_step: Cell::default(),
            step_timer: Cell::new(None),
        }));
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
        self.0.exited.on_open(|lp, status| listener(lp, status.into_result()));
    }

    /// Like [`on_exit`](Self::on_exit), but only after the last of its output. If a process that it
    /// started keeps its pipes open, they are read for one more second.
    /// You still get all that the child itself wrote, however long you have paused the stream.
    pub fn on_close(&self, listener: impl FnOnce(&mut Loop, io::Result<ExitStatus>) + 'static) {
        self.0.closed.on_open(|lp, status| listener(lp, status.into_result()));
    }

    /// Sends `signal` to the child and the rest of its process group, and says whether it did. It
    /// sends nothing once the child has exited.
    pub fn kill(&self, signal: Signal) -> bool {
        let sent = self.0.process.signal(signal);
        sent.inspect_err(|error| log::warn!("cannot send {signal} to {}: {error}", self.0.name))
            .unwrap_or(false)
    }

    /// Stops it from keeping the loop alive. A shutdown then neither waits for it nor signals it, so
    /// it can outlive this process. Its pipes cannot.
    /// If the loop is dropped and the program goes on, nothing reaps it.
    pub fn unref(&self, lp: &mut Loop) {
        self.0.guard.take();
        self.plan_next_step(lp);
    }

    /// Undoes [`unref`](Self::unref).
    #[doc(alias = "ref")]
    pub fn add_ref(&self, lp: &mut Loop) {
        if !self.has_ref() && self.0.closed.value().is_none() {
            self.0.guard.replace(Some(lp.guard(self.0.name.clone())));
            self.plan_next_step(lp);
        }
    }

    fn has_ref(&self) -> bool {
        self.0.guard.borrow().is_some()
    }

    /// One of our methods as a callback.
    fn callback(&self, method: fn(&Child, &mut Loop)) -> impl Fn(&mut Loop) + use<> {
        let child = self.clone();
        move |lp| method(&child, lp)
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Child").field(&self.0.name).finish()
    }
}
