//! Why a shutdown began.

use std::fmt;

use crate::event_loop::Signal;

/// Why a shutdown began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ShutdownReason {
    /// SIGTERM, SIGINT, SIGQUIT, or a SIGHUP with nothing to reload.
    Signal(Signal),
    /// [`Lifecycle::shut_down`](crate::Lifecycle::shut_down) or a
    /// [`ShutdownTrigger`](crate::ShutdownTrigger).
    Requested,
    /// A panic, or [`Loop::fatal`]. There is no drain delay, and [`Config::fatal_timeout`] applies.
    ///
    /// [`Loop::fatal`]: crate::Loop::fatal
    /// [`Config::fatal_timeout`]: crate::Config::fatal_timeout
    Fatal,
    /// [`Lifecycle::abandon_start`](crate::Lifecycle::abandon_start).
    FailedStart,
    /// The loop ran out of work by itself. The resources are still closed.
    OutOfWork,
    /// A [hot restart](crate::Lifecycle::enable_hot_restart) has passed the listeners to a
    /// successor. Readiness stays 200, there is no drain delay, and
    /// [`Config::replaced_timeout`](crate::Config::replaced_timeout) applies.
    Handover,
}

impl ShutdownReason {
    pub(super) fn waits_for_balancers(self) -> bool {
        matches!(self, ShutdownReason::Signal(_) | ShutdownReason::Requested)
    }
}

impl fmt::Display for ShutdownReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ShutdownReason::Signal(signal) => signal.fmt(f),
            ShutdownReason::Requested => f.write_str("asked to stop"),
            ShutdownReason::Fatal => f.write_str("fatal error"),
            ShutdownReason::FailedStart => f.write_str("failed start"),
            ShutdownReason::OutOfWork => f.write_str("out of work"),
            ShutdownReason::Handover => f.write_str("handover"),
        }
    }
}
