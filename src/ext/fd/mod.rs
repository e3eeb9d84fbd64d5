//! Streams of bytes on any descriptor: a serial port, a FIFO, or the pipes of a
//! [child process](crate::child).
//!
//! It needs the Cargo [feature](crate#features) `fd`.
//!
//! ```no_run
//! let mut lp = lastcall::Loop::new()?;
//! let (from_modem, to_modem) = lastcall::fd::open(&mut lp, "/dev/ttyUSB0")?;
//! to_modem.write("AT\r")?;
//! from_modem.on_line(|_, from_modem, line| {
//!     if line == "OK" {
//!         from_modem.destroy();
//!     }
//! });
//! to_modem.end();
//! lp.run()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! For a descriptor that is not a stream, such as a GPIO line, use [`Loop::watch`].

mod readable;
#[cfg(feature = "pool")]
mod spool;
mod waker;
mod writable;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

#[cfg(feature = "pool")]
pub use spool::spool;

pub use crate::stream::{Readable, Writable};
use crate::{Loop, sys};

/// Opens a device, such as a serial port, to read and write. It does not wait for a carrier, and the
/// device does not become the process's controlling terminal. Its settings stay as they are.
///
/// # Errors
/// If it cannot be opened or [watched](Loop::watch). The error names the path.
#[track_caller]
pub fn open(lp: &mut Loop, path: impl AsRef<Path>) -> io::Result<(Readable, Writable)> {
    let path = path.as_ref();
    let named = |why: io::Error| {
        io::Error::new(why.kind(), format!("cannot open {}: {why}", path.display()))
    };
    duplex(lp, sys::open_device(path).map_err(named)?).map_err(named)
}

/// Both directions of one descriptor. It closes when both have.
///
/// # Errors
/// As for [`Loop::watch`].
#[track_caller]
pub fn duplex(lp: &mut Loop, fd: impl Into<OwnedFd>) -> io::Result<(Readable, Writable)> {
    let fd = fd.into();
    Ok((Readable::new(lp, fd.try_clone()?)?, Writable::new(lp, fd)?))
}

/// The process at the other end of a Unix socket, as it was when they connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Peer {
    /// Its user id.
    pub user: u32,
    /// Its process id as we see it, or 0 if it is in a pid namespace that we cannot see. `None`
    /// outside Linux.
    pub pid: Option<u32>,
}

/// Asks the kernel who is at the other end.
///
/// # Errors
/// If `socket` is not a connected Unix socket.
pub fn peer_of(socket: impl AsFd) -> io::Result<Peer> {
    sys::peer_of(socket.as_fd()).map(|(user, pid)| Peer { user, pid })
}
