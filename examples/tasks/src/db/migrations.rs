//! Bringing the schema up to date.

use std::time::Duration;

use lastcall::{Lifecycle, Loop};
use postgres::Transaction;

use super::{Db, DbError, SqlResult};

/// A migration's version is its place here, from 1. Add to the end, and never edit one.
const MIGRATIONS: [&str; 3] = [
    include_str!("../../migrations/001_tasks.sql"),
    include_str!("../../migrations/002_events.sql"),
    include_str!("../../migrations/003_tracestate.sql"),
];

const TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Migrates, trying again for as long as PostgreSQL is away, and then calls `then`. It never calls
/// it once a shutdown has begun.
pub fn run(lp: &mut Loop, lifecycle: Lifecycle, db: Db, then: impl FnOnce(&mut Loop) + 'static) {
    db.within(TIMEOUT).transact(lp, apply_missing, move |lp, result| match result {
        _ if lifecycle.shutdown_reason().is_some() => {}
        Ok(()) => then(lp),
        Err(error @ (DbError::Rejected(_) | DbError::NotMigrated(_))) => {
            lifecycle.abandon_start(lp, format_args!("cannot migrate: {error}"));
        }
        Err(error) => {
            log::warn!("cannot migrate yet: {error}");
            let stopping = lifecycle.shutdown_signal();
            let retry = lp.set_timeout(RETRY_DELAY, |lp| run(lp, lifecycle, db, then));
            stopping.on_abort(move |lp, _| lp.clear_timeout(retry));
        }
    });
}

/// All in one transaction, so a crash leaves none half done. The lock makes processes that start
/// together take turns.
fn apply_missing(tx: &mut Transaction) -> SqlResult<()> {
    let timeout = TIMEOUT.as_millis().to_string();
    tx.execute("SELECT set_config('statement_timeout', $1, true)", &[&timeout])?;
    tx.batch_execute(
        "SET LOCAL client_min_messages = warning;
         SELECT pg_advisory_xact_lock(hashtext('schema_migrations'), 0);
         CREATE TABLE IF NOT EXISTS schema_migrations (version integer PRIMARY KEY)",
    )?;
    let newest: i32 =
        tx.query_one("SELECT coalesce(max(version), 0) FROM schema_migrations", &[])?.get(0);
    for (version, sql) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > newest) {
        log::info!("applying migration {version}");
        tx.batch_execute(sql)?;
        tx.execute("INSERT INTO schema_migrations VALUES ($1)", &[&version])?;
    }
    Ok(())
}
