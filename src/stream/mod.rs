//! Bytes that come or go over time: one [`Readable`], one [`Writable`], and [`pipe`](Readable::pipe).
//!
//! Request bodies, response bodies, pipes, devices and calls are all these two. Each has an *other
//! end*, for whoever has the bytes or takes them: a [`Feed`] and a [`Sink`]. A new kind of stream needs
//! only those. Here both are worked by hand:
//!
//! ```
//! use lastcall::stream::{Feed, Sink};
//!
//! let mut lp = lastcall::Loop::new()?;
//! let (feed, text) = Feed::<std::io::Error>::new(lp.callback_queue(), || {});
//! let (sink, shouted) = Sink::new(lp.callback_queue(), || {});
//! text.pipe_with(&shouted, |_, to, data| _ = to.write(data.to_ascii_uppercase()));
//! feed.push(&mut lp, b"hello");
//!
//! let mut taken = Vec::new();
//! sink.take(&mut taken);
//! assert_eq!(taken, b"HELLO");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! Back-pressure has one rule: a source reads no more than [`Feed::room`], which in a pipe is what
//! the destination has room for. What is queued counts against a [`Budget`].

pub(crate) mod budget;
mod lines;
mod queue;
mod readable;
mod scratch;
mod shortage;
mod writable;

use std::io;

pub use budget::{Budget, Charge};
pub(crate) use queue::{LargeBody, OutputQueue};
pub use readable::{Feed, Readable};
pub(crate) use scratch::with_read_buffer;
pub(crate) use shortage::{Holders, LONGEST_STALL, Shortage};
pub use writable::{Flow, Sink, Writable, WriteError};

/// Why a [`Readable`] can fail.
pub trait StreamError: 'static {
    /// The same error again, as each listener gets its own.
    fn duplicate(&self) -> Self;

    /// The error of a stream whose [`Feed`] was dropped before the end.
    fn cut_short() -> Self;

    /// The error of a stream whose bytes make no sense to its listener, for this reason.
    fn because(_why: &'static str) -> Self
    where
        Self: Sized,
    {
        Self::cut_short()
    }
}

impl StreamError for io::Error {
    fn duplicate(&self) -> io::Error {
        match self.raw_os_error() {
            Some(code) => io::Error::from_raw_os_error(code),
            None => io::Error::new(self.kind(), self.to_string()),
        }
    }

    fn cut_short() -> io::Error {
        io::Error::new(io::ErrorKind::UnexpectedEof, "the stream was cut short")
    }

    fn because(why: &'static str) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, why)
    }
}
