//! Starting a process that inherits chosen descriptors, which `std::process::Command` can do only
//! through `fork` and code that runs between that and `exec`.

use std::ffi::{CString, OsString};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, io, ptr};

use libc::{c_char, c_int};

/// A child that has not been reaped, so its pid cannot have passed to another process.
pub(crate) struct Child(libc::pid_t);

/// How a child ended.
pub(crate) enum Ended {
    Code(c_int),
    Signal(c_int),
    /// Other code in this process reaped it.
    Unknown,
}

impl Child {
    /// `environment` is all of the child's, as `NAME=value`. Each of `passed` keeps its number.
    pub fn spawn(
        program: &Path,
        arguments: &[OsString],
        environment: &[OsString],
        passed: &[BorrowedFd],
    ) -> io::Result<Child> {
        let program = CString::new(program.as_os_str().as_bytes())?;
        let (arguments, environment) = (c_strings(arguments)?, c_strings(environment)?);
        let (argv, envp) = (pointers(&arguments), pointers(&environment));
        let mut actions = MaybeUninit::<libc::posix_spawn_file_actions_t>::uninit();
        let (actions, mut pid) = (actions.as_mut_ptr(), 0);
        // SAFETY: `actions` is initialised before its use and destroyed after it. Both arrays end
        // in a null, and their strings outlive the call.
        unsafe {
            succeeded(libc::posix_spawn_file_actions_init(actions))?;
            // Duplicating a descriptor onto itself clears close-on-exec, in the child alone.
            let mut numbers = passed.iter().map(AsRawFd::as_raw_fd);
            let keep = |fd| succeeded(libc::posix_spawn_file_actions_adddup2(actions, fd, fd));
            let spawned = numbers.try_for_each(keep).and_then(|()| {
                let (path, argv, envp) = (program.as_ptr(), argv.as_ptr(), envp.as_ptr());
                succeeded(libc::posix_spawn(&mut pid, path, actions, ptr::null(), argv, envp))
            });
            libc::posix_spawn_file_actions_destroy(actions);
            spawned.map(|()| Child(pid))
        }
    }

    pub fn id(&self) -> u32 {
        self.0 as u32
    }

    /// Sends SIGKILL. It has still to be reaped.
    pub fn kill(&self) {
        // SAFETY: takes no pointer.
        unsafe { libc::kill(self.0, libc::SIGKILL) };
    }

    /// Never waits. Once this has returned `Some`, the child must not be used again.
    pub fn reap(&self) -> Option<Ended> {
        let mut status = 0;
        // SAFETY: the pointer is valid for the write.
        match unsafe { libc::waitpid(self.0, &mut status, libc::WNOHANG) } {
            0 => None,
            ..0 => Some(Ended::Unknown),
            _ if libc::WIFEXITED(status) => Some(Ended::Code(libc::WEXITSTATUS(status))),
            _ => Some(Ended::Signal(libc::WTERMSIG(status))),
        }
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ended::Code(code) => write!(f, "exited with code {code}"),
            Ended::Signal(signal) => write!(f, "was ended by signal {signal}"),
            Ended::Unknown => f.write_str("ended"),
        }
    }
}

fn c_strings(texts: &[OsString]) -> io::Result<Vec<CString>> {
    let mut strings = Vec::new();
    for text in texts {
        strings.push(CString::new(text.as_bytes())?);
    }
    Ok(strings)
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}

/// These calls return their error instead of setting `errno`.
fn succeeded(error: c_int) -> io::Result<()> {
    if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error)) }
}
