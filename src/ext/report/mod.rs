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

use crate::ConfigError;
use crate::client::ClientError;
use crate::settings::{Group, Setting};

pub(crate) fn setting() -> Setting<Option<Dsn>> {
    Setting::new(Group::Observing, "SENTRY_DSN", "Where fatal errors are reported", |dsn, value| {
        // It holds a secret, so it is not quoted.
        let unusable = |why| ConfigError(format!("SENTRY_DSN cannot be used: {why}"));
        let text = value.text();
        *dsn = if text.is_empty() { None } else { Some(text.parse().map_err(unusable)?) };
        Ok(())
    })
}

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
