//! The process itself: starting, signalling and reaping it.
//!
//! A pid is ours until we reap it, as even a child that has exited keeps its pid until then. So we
//! reap only by pid, which leaves other code's children alone, and never signal afterwards.

use std::cell::{Cell, RefCell};
use std::process::{self, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::{Signal, sys};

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

#[derive(Clone, Copy)]
pub(super) enum Status {
    Known(ExitStatus),
    ReapedElsewhere,
}

impl Status {
    pub fn into_result(self) -> io::Result<ExitStatus> {
        match self {
            Status::Known(status) => Ok(status),
            Status::ReapedElsewhere => Err(io::Error::other("other code has reaped the child")),
        }
    }
}

pub(super) struct Process {
    pub child: RefCell<process::Child>,
    status: Cell<Option<Status>>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Process> {
        sys::reset_signals(command);
        // Locked first, or a quick child could be taken for an orphan.
        let mut awaited = awaited();
        let child = command.spawn()?;
        awaited.push(child.id());
        Ok(Process { child: RefCell::new(child), status: None.into() })
    }

    pub fn pid(&self) -> u32 {
        self.child.borrow().id()
    }

    /// `None` while it runs.
    pub fn reap(&self) -> Option<Status> {
        if self.status.get().is_none() {
            let ended = self.child.borrow_mut().try_wait().transpose();
            self.status.set(ended.map(|it| it.map_or(Status::ReapedElsewhere, Status::Known)));
            if self.status.get().is_some() {
                forget(self.pid());
            }
        }
        self.status.get()
    }

    /// Says whether it was still running.
    pub fn signal(&self, signal: Signal) -> io::Result<bool> {
        if self.reap().is_some() {
            return Ok(false);
        }
        sys::signal_child(self.pid(), signal.number()).map(|()| true)
    }

    /// For when no loop will hear of its exit. It blocks.
    pub fn kill_and_reap(&self) {
        let began = Instant::now();
        if self.signal(Signal::KILL).is_ok() {
            while self.reap().is_none() && began.elapsed() < LONGEST_WAIT_TO_REAP {
                thread::sleep(REAP_INTERVAL);
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.status.get().is_none() {
            forget(self.pid());
        }
    }
}
