//! What the core tells a [`Probe`](crate::Probe) that watches it.
//!
//! Events are made of numbers and text, so this file needs no type of the loop's or the server's.

use std::fmt::{self, Debug, Display};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

pub use crate::util::Key;

type Text<'a> = &'a dyn Display;

/// Something that has just happened. A `slot` is a small index that nothing else of the same kind
/// has while this one is open.
#[derive(Clone, Copy)]
#[non_exhaustive]
#[expect(missing_docs, reason = "most fields need only their names")]
pub enum Event<'a> {
    /// The application has handed control to the loop.
    RunStarted,
    /// The loop hands control back.
    RunStopped,
    /// `run` is about to return this code.
    Exit(u8),
    /// A phase has found work. It says so for each piece of that work.
    Phase(Phase),
    /// A timer, a server or any other handle has changed.
    Handle {
        slot: u32,
        change: Change,
        kind: &'a dyn Debug,
        label: Text<'a>,
        has_ref: bool,
        /// How many handles are referenced after this change.
        referenced: usize,
        /// When a timer is to fire.
        due: Option<Instant>,
        /// Of an interval.
        period: Option<Duration>,
    },
    /// The loop has heard this signal.
    Signal(Text<'a>),
    /// There has been a fatal error.
    Fatal(Text<'a>),

    /// A listening socket is in a new state.
    Listener { state: &'static str, address: Text<'a> },
    /// A server has done all that it can for a connection, which may be where it was before.
    Connection {
        slot: u32,
        state: &'a dyn Debug,
        has_moved: bool,
        peer: Option<SocketAddr>,
        request: Option<Text<'a>>,
        /// Why it closed, if this is its last state.
        closed_by: Option<&'static str>,
    },
    /// A handler is about to run.
    HandlerCalled { method: &'a str, path: &'a str },
    /// That handler has returned.
    HandlerReturned,
    /// A request has ended, with or without an answer.
    RequestEnded {
        slot: u32,
        method: &'a str,
        path: &'a str,
        status: Option<u16>,
        ending: &'static str,
        duration: Duration,
    },
    /// A forced shutdown has answered one more request.
    LastAnswer,
    /// One of a server's timeouts has fired.
    TimedOut { server: Key, timeout: &'static str },
    /// A server has closed a connection.
    ConnectionClosed { server: Key, reason: &'static str },

    /// A shutdown has begun, for this reason.
    Shutdown(Text<'a>),
    /// The shutdown must end within this time from now.
    Deadline(Duration),
    /// The shutdown has reached this stage.
    Stage(&'a dyn Debug),
    /// A resource is closing, or has closed.
    Resource { state: &'static str, label: Text<'a> },
    /// Something in the shutdown has gone wrong.
    Failure(Text<'a>),
}

/// How much a probe wants to hear. As with log levels, each includes the ones before it, and an
/// event that nobody wants costs one comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Nothing that happens for every request.
    #[default]
    Milestones,
    /// Also each call of a handler.
    Handlers,
    /// Also each phase, handle, connection and request.
    Everything,
}

impl Event<'_> {
    pub(crate) fn detail(&self) -> Detail {
        use Event::*;
        match self {
            Phase(_) | Handle { .. } | Connection { .. } | RequestEnded { .. } => {
                Detail::Everything
            }
            HandlerCalled { .. } | HandlerReturned => Detail::Handlers,
            _ => Detail::Milestones,
        }
    }
}

impl Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}

/// The phases of a turn, with the poll's sleep apart from its callbacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Phase {
    Wait,
    Poll,
    Immediates,
    Close,
    Timers,
    Flush,
}

/// How much work is waiting in the queues whose entries are not handles.
#[derive(Clone, Copy, Debug, Default)]
pub struct Queued {
    /// Sockets, for the poll phase.
    pub ready: usize,
    /// For the close phase.
    pub callbacks: usize,
    /// For the flush phase.
    pub flushes: usize,
}

/// What happened to a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Change {
    Open,
    Ref,
    Unref,
    Label,
    Fire,
    Close,
}
