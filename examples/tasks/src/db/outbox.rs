//! Events that have not had their effect yet.

use std::time::Duration;

use postgres::Transaction;
use serde::{Deserialize, Serialize};

use super::SqlResult;
use crate::telemetry::TraceContext;

pub enum Change {
    Created,
    Updated,
    Deleted,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Event {
    pub id: i64,
    pub task_id: i64,
    pub change: String,
    /// Puts the worker's span in the trace of the request that made the change.
    #[serde(flatten)]
    pub trace: TraceContext,
}

pub fn add(tx: &mut Transaction, task_id: i64, change: Change) -> SqlResult<()> {
    let change = match change {
        Change::Created => "created",
        Change::Updated => "updated",
        Change::Deleted => "deleted",
    };
    let TraceContext { traceparent, tracestate } = TraceContext::current();
    let sql =
        "INSERT INTO outbox (task_id, change, traceparent, tracestate) VALUES ($1, $2, $3, $4)";
    tx.execute(sql, &[&task_id, &change, &traceparent, &tracestate]).map(drop)
}

/// Takes up to `limit` due events, and hides them from other relays for `lease`.
pub fn claim(tx: &mut Transaction, limit: i64, lease: Duration) -> SqlResult<Vec<Event>> {
    let sql = "WITH due AS MATERIALIZED (
                   SELECT id FROM outbox WHERE due_at <= now()
                   ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED)
               UPDATE outbox SET due_at = now() + make_interval(secs => $2)
               FROM due WHERE outbox.id = due.id
               RETURNING outbox.id, task_id, change, traceparent, tracestate";
    let rows = tx.query(sql, &[&limit, &lease.as_secs_f64()])?;
    let event = |row: &postgres::Row| Event {
        id: row.get(0),
        task_id: row.get(1),
        change: row.get(2),
        trace: TraceContext { traceparent: row.get(3), tracestate: row.get(4) },
    };
    Ok(rows.iter().map(event).collect())
}

/// Makes events due again after `delay`.
pub fn postpone(tx: &mut Transaction, ids: &[i64], delay: Duration) -> SqlResult<()> {
    let sql = "UPDATE outbox SET due_at = now() + make_interval(secs => $2) WHERE id = ANY($1)";
    tx.execute(sql, &[&ids, &delay.as_secs_f64()]).map(drop)
}

/// Removes an event. Of all the transactions that try and commit, exactly one gets `true`.
pub fn take(tx: &mut Transaction, id: i64) -> SqlResult<bool> {
    Ok(tx.execute("DELETE FROM outbox WHERE id = $1", &[&id])? > 0)
}
