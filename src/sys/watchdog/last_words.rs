//! What the watchdog does when it fires: one line on stderr, and `_exit(1)`.

use std::fmt;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use libc::c_int;

use super::set_timer;

/// How long a thread that gets a second SIGALRM leaves the first to write its line.
const PAUSE_MILLIS: c_int = 150;
/// How long a full stderr can put off the exit.
const WRITE_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_LINE_BYTES: usize = 2048;

/// Writes the line. It must not lock or allocate.
pub(crate) type Wording = fn(&mut dyn fmt::Write) -> fmt::Result;

static IS_SPEAKING: AtomicBool = AtomicBool::new(false);

/// 0 for none.
static GROUP_TO_KILL: AtomicU32 = AtomicU32::new(0);

/// Names the leader of a process group that must not outlive an exit by the watchdog.
#[cfg(feature = "restart")]
pub(crate) fn set_group_to_kill(leader: Option<u32>) {
    GROUP_TO_KILL.store(leader.unwrap_or(0), SeqCst);
}

/// Runs in the handler of SIGALRM, on whichever thread the kernel chose.
pub(super) fn say_and_exit(wording: Wording) -> ! {
    if IS_SPEAKING.swap(true, SeqCst) {
        pause();
        exit(libc::SIGALRM);
    }
    // Fails if there is none.
    let _ = crate::sys::kill_group(GROUP_TO_KILL.load(SeqCst));
    let mut line = Line { bytes: [0; MAX_LINE_BYTES], len: 0 };
    // A line that is too long is still worth its start.
    let _ = wording(&mut line);
    // Only now, or a slow processor could use the time up before the write has begun.
    exit_after(WRITE_TIMEOUT);
    // SAFETY: the kernel reads `len` bytes, which are within the array.
    unsafe { libc::write(libc::STDERR_FILENO, line.bytes.as_ptr().cast(), line.len) };
    exit(libc::SIGALRM)
}

/// Asking first whether stderr has room would not do: another process may fill it before we write.
fn exit_after(wait: Duration) {
    // SAFETY: `exit` is safe in a signal handler. Ignoring the signal first drops a pending one.
    unsafe {
        libc::signal(libc::SIGALRM, libc::SIG_IGN);
        libc::signal(libc::SIGALRM, exit as *const () as libc::sighandler_t);
    }
    set_timer(Some(wait));
    // Fails only for a signal that does not exist.
    let _ = crate::sys::unblock_signal(libc::SIGALRM);
}

/// Not by a signal's default action, which does nothing to PID 1.
extern "C" fn exit(_signal: c_int) -> ! {
    // SAFETY: runs no destructor and no exit hook, so it needs nothing that may be locked.
    unsafe { libc::_exit(1) }
}

fn pause() {
    // SAFETY: with no descriptors, the pointer is not read.
    unsafe { libc::poll(std::ptr::null_mut(), 0, PAUSE_MILLIS) };
}

struct Line {
    bytes: [u8; MAX_LINE_BYTES],
    len: usize,
}

impl fmt::Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = self.len + text.len();
        self.bytes.get_mut(self.len..end).ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
        self.len = end;
        Ok(())
    }
}
