//! Why a transaction failed, sorted by what the caller may assume.

use std::error::Error;
use std::fmt;

use postgres::error::SqlState;

#[derive(Debug)]
pub enum DbError {
    /// Nothing was committed, and another try may work.
    Unavailable(String),
    /// No answer came, so it may have been committed.
    Unanswered(String),
    /// A table or column is missing, as it is until the migrations have run. Nothing was committed.
    NotMigrated(String),
    /// PostgreSQL rejected a statement, and will again. Nothing was committed.
    Rejected(String),
}

/// The SQLSTATE classes for a lost connection, a deadlock, a lack of resources, an object in use,
/// and a timeout or shutdown.
const PASSING_CLASSES: [&str; 5] = ["08", "40", "53", "55", "57"];

impl DbError {
    pub(super) fn connecting(error: postgres::Error) -> DbError {
        DbError::Unavailable(describe(&error))
    }

    pub(super) fn before_commit(error: postgres::Error) -> DbError {
        let is_passing = |code: &str| PASSING_CLASSES.iter().any(|class| code.starts_with(class));
        match error.code() {
            Some(&SqlState::UNDEFINED_TABLE | &SqlState::UNDEFINED_COLUMN) => {
                DbError::NotMigrated(describe(&error))
            }
            Some(state) if !is_passing(state.code()) => DbError::Rejected(describe(&error)),
            _ => DbError::Unavailable(describe(&error)),
        }
    }

    pub(super) fn committing(error: postgres::Error) -> DbError {
        DbError::Unanswered(describe(&error))
    }
}

/// The driver's own message is only "db error".
fn describe(error: &postgres::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

impl fmt::Display for DbError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DbError::Unavailable(cause) => write!(f, "PostgreSQL is unavailable: {cause}"),
            DbError::Unanswered(cause) => write!(f, "PostgreSQL did not answer: {cause}"),
            DbError::NotMigrated(cause) => {
                write!(f, "PostgreSQL lacks part of the schema: {cause}")
            }
            DbError::Rejected(cause) => write!(f, "PostgreSQL rejected a statement: {cause}"),
        }
    }
}

impl Error for DbError {}
