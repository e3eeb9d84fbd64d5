//! A job's own error and the pool's are one `Err`, so that neither can pass for a success.

use std::fmt;

use super::PoolError;
use crate::HttpError;

/// Why a job that returns a `Result<T, E>` gave no `T`. `?` in a handler takes either cause.
#[derive(Clone, Debug)]
pub enum JobError<E> {
    /// The job ran, and returned this.
    Failed(E),
    /// The pool has no result for it.
    Pool(PoolError),
}

impl<E: fmt::Display> fmt::Display for JobError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            JobError::Failed(error) => error.fmt(f),
            JobError::Pool(error) => error.fmt(f),
        }
    }
}

impl<E: Into<HttpError>> From<JobError<E>> for HttpError {
    fn from(error: JobError<E>) -> HttpError {
        match error {
            JobError::Failed(error) => error.into(),
            JobError::Pool(error) => error.into(),
        }
    }
}

/// What a job may return: a `Result`, or a plain value such as `()`, a number or a `String`.
///
/// Rust cannot say "any type but `Result`", so the plain ones are listed. Return any other as
/// `Ok::<_, Infallible>(value)`.
#[diagnostic::on_unimplemented(
    message = "a pool's job cannot return a bare `{Self}`",
    note = "return a `Result`, such as `Ok::<_, std::convert::Infallible>(value)`"
)]
pub trait JobOutput: Sized + Send + 'static {
    /// What the callback gets in `Ok`.
    type Value;
    /// What it gets in `Err`.
    type Error;

    /// Makes the callback's argument.
    fn flatten(ran: Result<Self, PoolError>) -> Result<Self::Value, Self::Error>;
}

impl<T: Send + 'static, E: Send + 'static> JobOutput for Result<T, E> {
    type Value = T;
    type Error = JobError<E>;

    fn flatten(ran: Result<Self, PoolError>) -> Result<T, JobError<E>> {
        ran.map_err(JobError::Pool)?.map_err(JobError::Failed)
    }
}

macro_rules! plain {
    ($($plain:ty $(where $item:ident)?),*) => {$(
        impl$(<$item: JobOutput<Error = PoolError>>)? JobOutput for $plain {
            type Value = Self;
            type Error = PoolError;

            fn flatten(ran: Result<Self, PoolError>) -> Result<Self, PoolError> {
                ran
            }
        }
    )*};
}

plain!((), bool, String, &'static str, Option<T> where T, Vec<T> where T);
plain!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
