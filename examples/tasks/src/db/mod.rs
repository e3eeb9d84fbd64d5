//! PostgreSQL: a pool that runs transactions, and the SQL for each table.

mod connection;
mod error;
pub mod idempotency;
pub mod migrations;
pub mod outbox;
pub mod tasks;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use connection::{Connection, Connector};
pub use error::DbError;
use lastcall::pool::{JobError, Pool};
use lastcall::{AbortSignal, Lifecycle, Loop};
use postgres::Transaction;

use crate::settings::Settings;

const THREADS: usize = 8;

pub type SqlResult<T> = Result<T, postgres::Error>;

/// What runs in a transaction. It is committed if it returns `Ok` in time.
///
/// Return no `Row` or `Statement` from it. Each keeps a prepared statement open, and past the commit
/// that would be left on a connection that a pooler has lent to someone else.
pub trait Work<T>: FnOnce(&mut Transaction) -> SqlResult<T> + Send + 'static {}
impl<T, F: FnOnce(&mut Transaction) -> SqlResult<T> + Send + 'static> Work<T> for F {}

/// Clones are the same pool.
#[derive(Clone)]
pub struct Db {
    pool: Pool<Connection>,
    bound: Duration,
}

impl Db {
    /// Nothing connects until the first transaction.
    pub fn open(lp: &mut Loop, lifecycle: &Lifecycle, settings: &Settings) -> io::Result<Db> {
        let connector = Arc::new(Connector::new(settings));
        let open = {
            let connector = connector.clone();
            move || Ok::<_, Infallible>(Connection::new(connector.clone()))
        };
        let pool = Pool::with_lazy_state(lp, "postgres", settings.bounds.pool_of(THREADS), open)?;
        let db = Db { pool: pool.clone(), bound: settings.bounds.transaction };
        lifecycle.on_close("pool postgres", move |lp, closing| {
            pool.close(lp, move |_| match connector.count_hung() {
                0 => closing.ok(),
                hung => closing.fail(format!("PostgreSQL is not answering on {hung} connections")),
            });
        });
        Ok(db)
    }

    /// The same pool, with another bound on each transaction.
    pub fn within(&self, bound: Duration) -> Db {
        Db { pool: self.pool.clone(), bound }
    }

    /// Runs `work` in a transaction, and calls `done` on the loop.
    #[track_caller]
    pub fn transact<T: Send + 'static>(
        &self,
        lp: &mut Loop,
        work: impl Work<T>,
        done: impl FnOnce(&mut Loop, Result<T, DbError>) + 'static,
    ) {
        let bound = self.bound;
        self.pool.run(
            lp,
            move |it| it.transact(bound, work),
            |lp, ran| done(lp, ran.map_err(db_error)),
        );
    }

    /// Like [`transact`](Self::transact), unless `signal` fires before it has a thread.
    #[track_caller]
    pub fn transact_unless<T: Send + 'static>(
        &self,
        lp: &mut Loop,
        signal: &AbortSignal,
        work: impl Work<T>,
        done: impl FnOnce(&mut Loop, Result<T, DbError>) + 'static,
    ) {
        let bound = self.bound;
        let job = move |it: &mut Connection| it.transact(bound, work);
        self.pool.run_unless(lp, signal, job, |lp, ran| done(lp, ran.map_err(db_error)));
    }
}

fn db_error(error: JobError<DbError>) -> DbError {
    match error {
        JobError::Failed(error) => error,
        JobError::Pool(error) => DbError::Unavailable(error.to_string()),
    }
}
