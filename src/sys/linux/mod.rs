//! The calls that only Linux has.

#[cfg(feature = "child")]
mod child;

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_B, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET};
use libc::{c_int, sock_filter};

#[cfg(feature = "child")]
pub(crate) use child::*;

/// A read that does not fill its buffer has emptied the socket, which saves the read that would
/// only say `WouldBlock`. See epoll(7).
pub(crate) const SHORT_READ_EMPTIES_SOCKET: bool = true;

/// Accepted sockets copy `TCP_NODELAY` from their listener.
pub(crate) const NO_DELAY_IS_INHERITED: bool = true;

/// Opens a folder only to look up names in it, which needs no permission to list it.
#[cfg(feature = "files")]
pub(super) const OPEN_TO_SEARCH: c_int = libc::O_PATH;

/// Makes a listener refuse new connections while it keeps its accept queue and its half-done
/// handshakes, both of which closing it would reset.
pub(crate) fn refuse_new_connections(listener: BorrowedFd) -> io::Result<()> {
    bind_to_no_interface(listener).or_else(|_| drop_new_syns(listener))
}

/// No new SYN matches a listener that is tied to an interface which does not exist, so newcomers
/// are refused at once.
fn bind_to_no_interface(listener: BorrowedFd) -> io::Result<()> {
    bind_to_interface(listener, c_int::MAX)
}

/// That needs no privilege since Linux 5.7, if the socket is not yet tied to one.
fn bind_to_interface(socket: BorrowedFd, index: c_int) -> io::Result<()> {
    super::set_option(socket, libc::SOL_SOCKET, libc::SO_BINDTOIFINDEX, index)?;
    // gVisor accepts the option and ignores it.
    let (bound, _) = super::read_option(socket, libc::SO_BINDTOIFINDEX, size_of::<c_int>())?;
    if bound == index { Ok(()) } else { Err(io::ErrorKind::Unsupported.into()) }
}

/// A filter that drops the first segment of a handshake, and lets the others through. A newcomer
/// is refused when it sends that again, about a second later, and finds the port closed.
fn drop_new_syns(listener: BorrowedFd) -> io::Result<()> {
    const TCP_FLAGS_OFFSET: u32 = 13;
    const SYN: u32 = 0x02;
    const ACK: u32 = 0x10;
    let flags = step(BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS_OFFSET);
    let masked = step(BPF_ALU | BPF_AND | BPF_K, SYN | ACK);
    attach_filter(listener, &[flags, masked, skip_unless(SYN), DROP, KEEP])
}

/// What is in the socket's queue stays there.
#[cfg(feature = "dgram")]
pub(crate) fn drop_new_datagrams(socket: BorrowedFd) -> io::Result<()> {
    attach_filter(socket, &[DROP])
}

/// A filter ends by saying how many bytes of the packet to keep.
const DROP: sock_filter = step(BPF_RET | BPF_K, 0);
const KEEP: sock_filter = step(BPF_RET | BPF_K, u32::MAX);

const fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

/// Skips the next step, unless the last one gave `value`.
fn skip_unless(value: u32) -> sock_filter {
    sock_filter { jf: 1, ..step(BPF_JMP | BPF_JEQ | BPF_K, value) }
}

/// The newest kernels allow this on a TCP socket only with `CAP_NET_ADMIN`.
fn attach_filter(socket: BorrowedFd, steps: &[sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_ptr().cast_mut() };
    super::set_option(socket, libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, program)?;
    // This too may have been ignored. Asked for none of the filter, the kernel gives its length.
    match super::read_option(socket, libc::SO_GET_FILTER, 0) {
        Ok((_, 0)) => Err(io::ErrorKind::Unsupported.into()),
        // qemu-user asks for four steps instead, and is told that there are more.
        Err(error) if error.kind() != io::ErrorKind::InvalidInput => Err(error),
        _ => Ok(()),
    }
}

/// Turns on TCP's keep-alive probes, with a few seconds between them.
pub(crate) fn probe_peer(socket: BorrowedFd) -> io::Result<()> {
    const SECONDS_BETWEEN_PROBES: c_int = 5;
    super::set_option(socket, libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, SECONDS_BETWEEN_PROBES)?;
    super::set_option(socket, libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, SECONDS_BETWEEN_PROBES)?;
    super::set_option::<c_int>(socket, libc::SOL_SOCKET, libc::SO_KEEPALIVE, 1)
}

/// How many written bytes the peer has yet to acknowledge (`SIOCOUTQ`). A FIN counts as one.
pub(crate) fn unacknowledged_bytes(socket: BorrowedFd) -> io::Result<u32> {
    let mut bytes: c_int = 0;
    // SAFETY: this request writes one `c_int`.
    super::check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) })?;
    Ok(bytes as u32)
}

/// Sends at most `most` bytes of `file`, from `offset` on, without copying them through this
/// process. Zero means that the file ends there.
#[cfg(feature = "files")]
pub(crate) fn send_file(
    socket: BorrowedFd,
    file: &std::fs::File,
    offset: u64,
    most: usize,
) -> io::Result<usize> {
    // On a 32-bit system, plain `sendfile` stops at 2 GiB.
    let mut offset = libc::off64_t::try_from(offset).map_err(|_| io::ErrorKind::Unsupported)?;
    // SAFETY: the kernel reads and writes one `off64_t`.
    let sent =
        unsafe { libc::sendfile64(socket.as_raw_fd(), file.as_raw_fd(), &raw mut offset, most) };
    usize::try_from(sent).map_err(|_| io::Error::last_os_error())
}

/// Opens stderr's pipe or terminal anew, non-blocking. Unlike a duplicate, this shares no flags
/// with the original. It fails without `/proc`, or if another user owns the pipe.
#[cfg(feature = "logging")]
pub(super) fn reopen_stderr() -> io::Result<std::fs::File> {
    use std::os::unix::fs::OpenOptionsExt;

    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    std::fs::File::options().write(true).custom_flags(flags).open("/proc/self/fd/2")
}

/// A file with no name that has these bytes, and is on no disk.
#[cfg(feature = "files")]
pub(crate) fn file_in_memory(bytes: &[u8]) -> io::Result<std::fs::File> {
    use std::io::Write;
    use std::os::fd::FromRawFd;

    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is valid for the write.
    super::check(unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) })?;
    // Writing past `ulimit -f` would kill the process.
    if limit.rlim_cur < bytes.len() as libc::rlim_t {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    // SAFETY: the name ends in a NUL.
    let fd = unsafe { libc::memfd_create(c"lastcall".as_ptr(), libc::MFD_CLOEXEC) };
    super::check(fd)?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    let mut file = unsafe { std::fs::File::from_raw_fd(fd) };
    file.write_all(bytes).map(|()| file)
}

/// Whether `file` is on a file system that only this kernel writes to, and that keeps change times.
/// `stat` then shows every change at once, which it need not on NFS, FUSE or FAT.
#[cfg(feature = "files")]
pub(crate) fn is_on_local_disk(file: &std::fs::File) -> bool {
    /// The numbers that statfs(2) gives them.
    const LOCAL: [u32; 12] = [
        0x0000_ef53, // ext2, ext3 and ext4
        0x5846_5342, // XFS
        0x9123_683e, // Btrfs
        0xca45_1a4e, // bcachefs
        0x2fc1_2fc1, // ZFS
        0xf2f5_2010, // F2FS
        0x2405_1905, // UBIFS
        0x0000_72b6, // JFFS2
        0x7371_7368, // SquashFS
        0xe0f5_e1e2, // EROFS
        0x0102_1994, // tmpfs
        0x794c_7630, // overlayfs
    ];
    let mut facts = std::mem::MaybeUninit::<libc::statfs64>::uninit();
    // SAFETY: the call fills `facts` if it succeeds, and only then is it read.
    unsafe {
        libc::fstatfs64(file.as_raw_fd(), facts.as_mut_ptr()) == 0
            && LOCAL.contains(&(facts.assume_init().f_type as u32))
    }
}
