//! Why a job gave no result.

use std::fmt;

use crate::{AbortReason, HttpError};

/// What kind of [`PoolError`] it is. Only after [`Panicked`](Self::Panicked) may the job have run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PoolErrorKind {
    /// Every thread was busy and the queue was full.
    Full,
    /// No thread came free within the wait timeout.
    TimedOut,
    /// Its abort signal fired first.
    Aborted(AbortReason),
    /// The pool was closed.
    Closed,
    /// A thread could not be started, or could not open its state.
    CannotOpen,
    /// The job panicked. That is fatal, unless a [`PanicPolicy`](crate::PanicPolicy) says otherwise.
    Panicked,
}

/// Why a [`Pool`](super::Pool) has no result for a job. The message names the pool and the cause.
#[derive(Clone, Debug)]
pub struct PoolError {
    kind: PoolErrorKind,
    summary: String,
    /// The system's or a driver's words, which may say more than a client should know.
    private_cause: Option<String>,
}

impl PoolError {
    pub(super) fn new(pool: &str, kind: PoolErrorKind) -> PoolError {
        HttpError::register(|error: &PoolError| error.to_http().because(error.to_string()));
        let summary = match kind {
            PoolErrorKind::Full => format!("pool {pool} is full"),
            PoolErrorKind::TimedOut => format!("pool {pool} had no thread free in time"),
            PoolErrorKind::Aborted(why) => format!("a job for pool {pool} was called off: {why}"),
            PoolErrorKind::Closed => format!("pool {pool} is closed"),
            PoolErrorKind::CannotOpen => format!("pool {pool} cannot open"),
            PoolErrorKind::Panicked => format!("a job in pool {pool} failed"),
        };
        PoolError { kind, summary, private_cause: None }
    }

    pub(super) fn because(self, cause: String) -> PoolError {
        PoolError { private_cause: Some(cause), ..self }
    }

    /// What went wrong.
    pub fn kind(&self) -> PoolErrorKind {
        self.kind
    }

    /// The response that fits: 500 after a panic, and otherwise 503 with `Retry-After`, as the job
    /// never began. `?` in a handler does the same.
    pub fn to_http(&self) -> HttpError {
        let summary = self.summary.clone();
        match self.kind {
            PoolErrorKind::Panicked => HttpError::new(500, summary),
            _ => HttpError::unavailable(summary),
        }
    }
}

impl fmt::Display for PoolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary)?;
        self.private_cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl std::error::Error for PoolError {}
