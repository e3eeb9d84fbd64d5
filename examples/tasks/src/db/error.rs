//! Why a transaction failed, sorted by what the caller may assume.

use std::error::Error;
use std::fmt;

use postgres::error::SqlState;

#[derive(Debug)]
pub enum DbError {
    /// Nothing was committed, and another try may work.
    Unavailable(String),
    /// The server takes no writes, as a former primary does not. Nothing was committed.
    ReadOnly(String),
    /// No answer came, so it may have been committed.
    Unanswered(String),
    /// A table or column is missing, as it is until the migrations have run. Nothing was committed.
    NotMigrated(String),
    /// PostgreSQL rejected a statement, and will again. Nothing was committed.
    Rejected(String),
}

/// The SQLSTATEs, and whole classes of them, that are about the server and not the statement.
const PASSING: [&str; 8] = [
    "08",    // The connection was lost, or a pooler has none to give.
    "25P03", // The transaction was idle for too long,
    "25P04", // or took too long in all.
    "40",    // A deadlock, or a conflict with a standby's recovery.
    "53",    // A lack of resources.
    "55",    // An object is in use, or recovery is in progress.
    "57",    // A timeout, a shutdown or a start-up.
    "58",    // The server's own I/O failed.
];

impl DbError {
    pub(super) fn connecting(error: postgres::Error) -> DbError {
        DbError::Unavailable(describe(&error))
    }

    pub(super) fn before_commit(error: postgres::Error) -> DbError {
        let is_passing = |code: &str| PASSING.iter().any(|prefix| code.starts_with(prefix));
        match error.code() {
            Some(&SqlState::UNDEFINED_TABLE | &SqlState::UNDEFINED_COLUMN) => {
                DbError::NotMigrated(describe(&error))
            }
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => DbError::ReadOnly(describe(&error)),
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
            DbError::ReadOnly(cause) => write!(f, "PostgreSQL is read-only: {cause}"),
            DbError::Unanswered(cause) => write!(f, "PostgreSQL did not answer: {cause}"),
            DbError::NotMigrated(cause) => {
                write!(f, "PostgreSQL lacks part of the schema: {cause}")
            }
            DbError::Rejected(cause) => write!(f, "PostgreSQL rejected a statement: {cause}"),
        }
    }
}

impl Error for DbError {}
