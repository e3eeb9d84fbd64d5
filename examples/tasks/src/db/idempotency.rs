//! Idempotency keys. A key commits with its task, so after any crash there are both or neither.

use std::time::Duration;

use lastcall::{Lifecycle, Loop};
use postgres::Transaction;

use super::{Db, SqlResult};

const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// Keeps one sweep well inside `statement_timeout`.
const SWEEP_BATCH: i64 = 50_000;

/// What is known of a key.
pub enum Seen {
    /// The key is now this transaction's, until it ends.
    Never,
    InProgress,
    WithAnotherRequest,
    Finished(Outcome),
}

pub struct Outcome {
    pub task_id: i64,
    pub response: String,
}

pub fn claim(tx: &mut Transaction, key: &str, request: &str) -> SqlResult<Seen> {
    // A lock and not a row, because a lock goes with a process that dies.
    let lock = "SELECT pg_try_advisory_xact_lock(hashtextextended($1, 0))";
    let is_ours: bool = tx.query_one(lock, &[&key])?.get(0);
    let find = "SELECT request, task_id, response FROM idempotency_keys WHERE key = $1";
    Ok(match tx.query_opt(find, &[&key])? {
        Some(row) if row.get::<_, &str>(0) != request => Seen::WithAnotherRequest,
        Some(row) => Seen::Finished(Outcome { task_id: row.get(1), response: row.get(2) }),
        None if is_ours => Seen::Never,
        None => Seen::InProgress,
    })
}

pub fn record(tx: &mut Transaction, key: &str, request: &str, outcome: &Outcome) -> SqlResult<()> {
    let sql =
        "INSERT INTO idempotency_keys (key, request, task_id, response) VALUES ($1, $2, $3, $4)";
    tx.execute(sql, &[&key, &request, &outcome.task_id, &outcome.response]).map(drop)
}

/// Deletes old keys, now and then regularly until the shutdown.
pub fn keep_sweeping(lp: &mut Loop, lifecycle: &Lifecycle, db: Db) {
    sweep(lp, &db);
    let timer = lp.set_interval(SWEEP_INTERVAL, move |lp, _| sweep(lp, &db));
    lifecycle.on_shutdown(move |lp, _| lp.clear_interval(timer));
}

fn sweep(lp: &mut Loop, db: &Db) {
    let sql = "DELETE FROM idempotency_keys WHERE key IN (
                   SELECT key FROM idempotency_keys
                   WHERE created_at < now() - make_interval(secs => $1) LIMIT $2)";
    let delete = |tx: &mut Transaction| tx.execute(sql, &[&KEPT_FOR.as_secs_f64(), &SWEEP_BATCH]);
    db.transact(lp, delete, |_, result| {
        if let Err(error) = result {
            log::warn!("cannot delete old idempotency keys: {error}");
        }
    });
}
