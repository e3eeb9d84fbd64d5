//! Streams of bytes on any descriptor: a serial port, a FIFO, or the pipes of a
//! [child process](crate::child).
//!
//! ```no_run
//! let mut lp = lastcall::Loop::new()?;
//! let port = std::fs::File::options().read(true).write(true).open("/dev/ttyUSB0")?;
//! let (from_modem, to_modem) = lastcall::fd::duplex(&mut lp, port)?;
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

mod lines;
mod readable;
mod state;
mod writable;

use std::io;
use std::os::fd::OwnedFd;

pub use readable::Readable;
pub use writable::Writable;

use crate::Loop;

/// Both directions of one descriptor. It closes when both have.
///
/// # Errors
/// As for [`Loop::watch`].
#[track_caller]
pub fn duplex(lp: &mut Loop, fd: impl Into<OwnedFd>) -> io::Result<(Readable, Writable)> {
    let fd = fd.into();
    Ok((Readable::new(lp, fd.try_clone()?)?, Writable::new(lp, fd)?))
}
