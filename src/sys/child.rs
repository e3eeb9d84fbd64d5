//! Starting child processes, signalling their groups, and finding those that have exited.

use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, io, ptr};

use libc::{SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, c_int, pid_t};

use super::signals::one_process;

/// Blocked and ignored signals stay so across `exec`, and few programs expect that. Rust ignores
/// SIGPIPE, and a shell ignores SIGINT and SIGQUIT for a background job. `nohup` is left in force.
pub(crate) fn reset_signals(command: &mut Command) {
    let reset = || {
        let mut none = MaybeUninit::<libc::sigset_t>::uninit();
        // SAFETY: installs no handler, and `sigemptyset` initialises the set before it is read.
        super::check(unsafe {
            for signal in [SIGPIPE, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH] {
                libc::signal(signal, libc::SIG_DFL);
            }
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut())
        })
    };
    // SAFETY: this runs between `fork` and `exec`, where it must not lock or allocate, and does not.
    unsafe { command.pre_exec(reset) };
}

/// Gives the child a session, and so a process group, of its own. Our terminal then sends it no
/// signal: not Ctrl-C, and not the SIGTTIN or SIGTTOU that stop a background job that uses it.
pub(crate) fn start_session(command: &mut Command) {
    // SAFETY: takes no pointer.
    let start = || super::check(unsafe { libc::setsid() });
    // SAFETY: this runs between `fork` and `exec`, where it must not lock or allocate, and does not.
    unsafe { command.pre_exec(start) };
}

/// A child of ours that has exited and is not yet reaped. It is left that way.
pub(crate) fn exited_child() -> Option<u32> {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: the pointer is valid for the write, and all zeroes is a valid `siginfo_t`.
    let pid = unsafe {
        libc::waitid(libc::P_ALL, 0, info.as_mut_ptr(), options);
        info.assume_init().si_pid()
    };
    u32::try_from(pid).ok().filter(|&pid| pid != 0)
}

/// Reaps a child that has exited, and throws its status away.
pub(crate) fn reap(child: u32) {
    // SAFETY: the pointer may be null.
    unsafe { libc::waitpid(child as libc::pid_t, ptr::null_mut(), libc::WNOHANG) };
}

/// Signals the process group that `leader` began.
pub(crate) fn signal_group(leader: u32, signal: c_int) -> io::Result<()> {
    // SAFETY: takes no pointer.
    super::check(unsafe { libc::kill(-one_process(leader)?, signal) })
}

/// Lets any member that is stopped go on, or it could not act on a SIGTERM.
pub(crate) fn wake_group(leader: u32) -> io::Result<()> {
    signal_group(leader, libc::SIGCONT)
}

/// The processes of the group that `leader` began. It fails without `/proc`.
pub(crate) fn members_of_group(leader: u32) -> io::Result<Vec<u32>> {
    let all = fs::read_dir("/proc")?.filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    // SAFETY: takes no pointer.
    let is_member = |&pid: &u32| unsafe { libc::getpgid(pid as pid_t) } == leader as pid_t;
    Ok(all.filter(is_member).collect())
}

/// A member that has exited counts until it is reaped.
pub(crate) fn is_group_empty(leader: u32) -> bool {
    // Signal 0 is not sent, and only asks whether one could be.
    signal_group(leader, 0).is_err_and(|error| error.raw_os_error() == Some(libc::ESRCH))
}

/// Signals the process group that `child` leads, or `child` alone if it has left that.
pub(crate) fn signal_child(child: u32, signal: c_int) -> io::Result<()> {
    let pid = one_process(child)?;
    // SAFETY: neither call takes a pointer.
    super::check(unsafe { libc::kill(if libc::getpgid(pid) == pid { -pid } else { pid }, signal) })
}

/// Binds `port` for a moment, as a server would that lacks `SO_REUSEADDR`. The standard library
/// always sets that, and so overlooks the connections that have lately used the port.
pub(crate) fn check_port_is_free(port: u16) -> io::Result<()> {
    // SAFETY: takes no pointer.
    let number = unsafe { libc::socket(libc::AF_INET, libc::SOCK_STREAM, 0) };
    super::check(number)?;
    // SAFETY: the descriptor is new. All zeroes is a valid address, and means every interface.
    let (socket, mut address) =
        unsafe { (OwnedFd::from_raw_fd(number), std::mem::zeroed::<libc::sockaddr_in>()) };
    (address.sin_family, address.sin_port) = (libc::AF_INET as _, port.to_be());
    let size = size_of_val(&address) as libc::socklen_t;
    // SAFETY: the kernel reads `size` bytes from `address`.
    super::check(unsafe { libc::bind(socket.as_raw_fd(), (&raw const address).cast(), size) })
}
