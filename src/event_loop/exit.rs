//! The exit code, and the last chance to add work before it is returned.

use std::mem;
use std::process::{ExitCode, Termination};

use super::Loop;

/// The process's exit code. Return it from `main`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Exit(u8);

impl Exit {
    /// 0: nothing was cut short.
    pub const SUCCESS: Exit = Exit(0);
    /// 1: a forced exit, a fatal error, a resource that failed to close, or a failed start.
    pub const FAILURE: Exit = Exit(1);
    /// 2: bad usage or a bad setting.
    pub const USAGE: Exit = Exit(2);

    /// The number that the parent process will see.
    pub fn code(self) -> u8 {
        self.0
    }
}

impl From<u8> for Exit {
    fn from(code: u8) -> Exit {
        Exit(code)
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(exit.0)
    }
}

impl Termination for Exit {
    fn report(self) -> ExitCode {
        self.into()
    }
}

impl Loop {
    /// Sets what [`run`](Self::run) will return, like Node's `process.exitCode`. It does not end
    /// the loop, and a later success never overwrites a failure.
    pub fn set_exit_code(&mut self, exit: impl Into<Exit>) {
        let exit = exit.into();
        if exit != Exit::SUCCESS {
            self.exit = exit;
        }
    }

    /// Calls `listener` each time the loop runs empty, like Node's `beforeExit`. If it adds
    /// referenced work the loop goes on. It is not called after [`stop`](Self::stop).
    pub fn on_before_exit(&mut self, listener: impl FnMut(&mut Loop) + 'static) {
        self.before_exit.push(Box::new(listener));
    }

    pub(super) fn run_before_exit_listeners(&mut self) {
        if self.stop_requested {
            return;
        }
        let mut listeners = mem::take(&mut self.before_exit);
        // A listener that panics is dropped: announcing its panic is work, so it would run again.
        listeners.retain_mut(|listener| self.protect(listener).is_some());
        listeners.append(&mut self.before_exit);
        self.before_exit = listeners;
    }
}
