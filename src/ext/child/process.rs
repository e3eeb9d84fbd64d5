//! The process itself: starting, signalling and reaping it.
//!
//! A pid is ours until we reap it, as even a child that has exited keeps its pid until then. So we
//! reap only by pid, which leaves other code's children alone, and never signal afterwards.
//!
//! SIGCHLD does not say reliably which child has exited, as several can arrive as one. So each process
//! has a listener, which asks about that one alone.

use std::cell::{OnceCell, RefCell};
use std::process::{self, Command, ExitStatus};
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::wait::Latch;
use crate::{Guard, Loop, Signal, sys};

/// A process that is inside a device's driver may not die at once, even of SIGKILL.
const LONGEST_WAIT_TO_REAP: Duration = Duration::from_millis(250);
const REAP_INTERVAL: Duration = Duration::from_millis(1);

/// The pids whose status a [`Process`], on any thread, has yet to collect.
pub(super) fn awaited() -> MutexGuard<'static, Vec<u32>> {
    static AWAITED: Mutex<Vec<u32>> = Mutex::new(Vec::new());
    AWAITED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn forget(pid: u32) {
    let mut awaited = awaited();
    // Only one: a pid that has been reaped may already be another thread's new child.
    if let Some(index) = awaited.iter().position(|&it| it == pid) {
        awaited.swap_remove(index);
    }
}

/// `None` if other code has reaped the process.
pub(super) type Status = Option<ExitStatus>;

pub(super) fn as_result(status: Status) -> io::Result<ExitStatus> {
    status.ok_or_else(|| io::Error::other("other code has reaped the child"))
}

pub(super) fn cannot_start(command: &Command, why: io::Error) -> io::Error {
    let program = command.get_program().to_string_lossy();
    io::Error::new(why.kind(), format!("cannot start {program}: {why}"))
}

pub(crate) struct Process {
    /// For the log.
    pub(super) name: String,
    pub(super) child: RefCell<process::Child>,
    /// Without one it does not keep the loop alive, and may outlive it.
    pub(super) guard: RefCell<Option<Guard>>,
    exited: Latch<Status>,
}

/// The loop's hold on a process, which it drops at the exit or with itself.
#[derive(Default)]
struct Watcher(OnceCell<Rc<Process>>);

impl Drop for Watcher {
    fn drop(&mut self) {
        match self.0.get() {
            Some(process) if process.has_ref() => process.kill_and_reap(),
            Some(process) => _ = process.reap(),
            None => {}
        }
    }
}

impl Process {
    pub fn spawn(lp: &mut Loop, command: &mut Command) -> io::Result<Rc<Process>> {
        let watcher = Rc::new(Watcher::default());
        let heard = watcher.clone();
        // First, or a quick child's SIGCHLD would be missed.
        let listener = lp.on_signal(Signal::CHLD, move |_| _ = heard.0.get().map(|it| it.reap()));
        let listener = listener.map_err(|why| cannot_start(command, why))?;
        let process = Rc::new(Process::start(lp, command).inspect_err(|_| lp.destroy(listener))?);
        watcher.0.get_or_init(|| process.clone());
        process.on_exit(move |lp, _| lp.destroy(listener));
        Ok(process)
    }

    fn start(lp: &Loop, command: &mut Command) -> io::Result<Process> {
        sys::reset_signals(command);
        // Locked first, or a quick child could be taken for an orphan.
        let mut awaited = awaited();
        let child = command.spawn().map_err(|why| cannot_start(command, why))?;
        awaited.push(child.id());
        let name =
            format!("child process {} ({})", child.id(), command.get_program().to_string_lossy());
        let exited = Latch::new(lp.callback_queue());
        Ok(Process { name, child: child.into(), guard: None.into(), exited })
    }

    pub fn pid(&self) -> u32 {
        self.child.borrow().id()
    }

    pub fn on_exit(&self, listener: impl FnOnce(&mut Loop, io::Result<ExitStatus>) + 'static) {
        self.exited.on_open(|lp, status| listener(lp, as_result(status)));
    }

    /// Says whether it was sent, which it is not after the exit.
    pub fn kill(&self, signal: Signal) -> bool {
        let warn = |error: &_| log::warn!("cannot send {signal} to {}: {error}", self.name);
        self.reap().is_none()
            && sys::signal_child(self.pid(), signal.number()).inspect_err(warn).is_ok()
    }

    pub(super) fn has_ref(&self) -> bool {
        self.guard.borrow().is_some()
    }

    /// `None` while it runs.
    pub(super) fn reap(&self) -> Option<Status> {
        if !self.exited.is_open() {
            let status = self.child.borrow_mut().try_wait().transpose()?;
            self.exited.open(status.ok());
            forget(self.pid());
        }
        self.exited.value().copied()
    }

    /// For when no loop will hear of its exit. It blocks.
    pub(super) fn kill_and_reap(&self) {
        let began = Instant::now();
        if self.kill(Signal::KILL) {
            while self.reap().is_none() && began.elapsed() < LONGEST_WAIT_TO_REAP {
                thread::sleep(REAP_INTERVAL);
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.exited.is_open() {
            forget(self.pid());
        }
    }
}
