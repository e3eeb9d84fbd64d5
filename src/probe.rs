//! What the core tells whoever watches it. A `Probe` on the loop hears these events.
//!
//! Events are made of numbers and text, so this file needs no type of the loop's or the server's.

use std::fmt::{Debug, Display};
use std::net::SocketAddr;
use std::time::Duration;

use crate::util::{Key, Moment};

type Text<'a> = &'a dyn Display;

/// A `slot` is a small index that nothing else of the same kind has while this one is open.
#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    /// The application has handed control to the loop.
    RunStarted,
    /// The loop hands control back.
    RunStopped,
    /// `run` is about to return this code.
    Exit(u8),
    /// A phase has found work. It says so for each piece of that work.
    Phase(Phase),
    Handle {
        slot: u32,
        change: Change,
        kind: &'a dyn Debug,
        label: Text<'a>,
        has_ref: bool,
        /// How many handles are referenced after this change.
        referenced: usize,
        /// When a timer is to fire.
        due: Option<Moment>,
        /// Of an interval.
        period: Option<Duration>,
    },
    Signal(Text<'a>),
    Fatal(Text<'a>),

    Listener {
        state: &'static str,
        address: Text<'a>,
    },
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
    HandlerCalled {
        method: &'a str,
        path: &'a str,
    },
    HandlerReturned,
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
    TimedOut {
        server: Key,
        timeout: &'static str,
    },
    ConnectionClosed {
        server: Key,
        reason: &'static str,
    },

    /// A shutdown has begun, for this reason.
    Shutdown(Text<'a>),
    /// The shutdown must end within this time from now.
    Deadline(Duration),
    Stage(&'a dyn Debug),
    Resource {
        state: &'static str,
        label: Text<'a>,
    },
    /// Something in the shutdown has gone wrong.
    Failure(Text<'a>),
}

/// How much a probe wants to hear. As with log levels, each includes the ones before it, and an
/// event that nobody wants costs one comparison.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    /// Nothing that happens for every request.
    #[default]
    Milestones,
    Handlers,
    Everything,
}

impl Event<'_> {
    pub fn detail(&self) -> Detail {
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

/// The phases of a turn, with the poll's sleep apart from its callbacks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Wait,
    Poll,
    Immediates,
    Close,
    Timers,
    Flush,
}

/// How much work is waiting in the queues whose entries are not handles.
#[derive(Clone, Copy, Default)]
pub(crate) struct Queued {
    /// Sockets, for the poll phase.
    pub ready: usize,
    /// For the close phase.
    pub callbacks: usize,
    pub flushes: usize,
}

/// What happened to a handle.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    Open,
    Ref,
    Unref,
    Label,
    Fire,
    Close,
}
