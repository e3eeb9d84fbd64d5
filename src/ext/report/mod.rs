//! Error reports, in Sentry's envelope protocol, that leave before the process does.
//!
//! It needs the Cargo [feature](crate#features) `report`.
//!
//! With `SENTRY_DSN` set, a [`Lifecycle`](crate::Lifecycle) reports fatal errors, failed resources
//! and forced exits by itself. To add reports of your own:
//!
//! ```no_run
//! use lastcall::Lifecycle;
//! use lastcall::report::Level;
//!
//! Lifecycle::run(|lp, lifecycle| {
//!     if let Some(reporter) = lifecycle.reporter() {
//!         reporter.report(lp, Level::Warning, "started with an empty cache");
//!     }
//!     Ok(())
//! });
//! ```

mod dsn;
mod event;
mod rate_limit;
mod reporter;

use std::fmt;

pub use dsn::{Dsn, DsnError};
pub use event::Level;
pub use reporter::{Reporter, ReporterLimits};

use crate::client::ClientError;

/// Why a report was not delivered. None is sent a second time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ReportError {
    /// [`ReporterLimits::max_waiting`] were waiting already.
    QueueFull,
    /// The collector has asked for a pause, and reports are discarded until it is over.
    RateLimited,
    /// The collector answered with this status.
    Rejected(u16),
    /// The collector gave no answer.
    Unanswered(ClientError),
}

impl fmt::Display for ReportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ReportError::QueueFull => f.write_str("too many reports are waiting"),
            ReportError::RateLimited => f.write_str("the collector has asked for a pause"),
            ReportError::Rejected(status) => write!(f, "the collector answered {status}"),
            ReportError::Unanswered(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ReportError {}
