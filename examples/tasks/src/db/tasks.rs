//! The tasks. Each change adds its event to the outbox, in the same transaction.

use postgres::{Row, Transaction};
use serde::Serialize;

use super::SqlResult;
use super::outbox::{self, Change};

/// The time is in RFC 3339.
const COLUMNS: &str =
    r#"id, title, done, to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"#;

#[derive(Serialize)]
pub struct Task {
    pub id: i64,
    pub title: String,
    pub done: bool,
    pub created_at: String,
}

#[derive(Serialize)]
pub struct NewTask {
    pub title: String,
    pub done: bool,
}

/// What is `None` stays as it is.
pub struct Patch {
    pub title: Option<String>,
    pub done: Option<bool>,
}

fn from_row(row: Row) -> Task {
    Task { id: row.get(0), title: row.get(1), done: row.get(2), created_at: row.get(3) }
}

pub fn list(tx: &mut Transaction, after: i64, limit: i64) -> SqlResult<Vec<Task>> {
    let sql = format!("SELECT {COLUMNS} FROM tasks WHERE id > $1 ORDER BY id LIMIT $2");
    Ok(tx.query(&sql, &[&after, &limit])?.into_iter().map(from_row).collect())
}

pub fn find(tx: &mut Transaction, id: i64) -> SqlResult<Option<Task>> {
    let sql = format!("SELECT {COLUMNS} FROM tasks WHERE id = $1");
    Ok(tx.query_opt(&sql, &[&id])?.map(from_row))
}

pub fn create(tx: &mut Transaction, new: &NewTask) -> SqlResult<Task> {
    let sql = format!("INSERT INTO tasks (title, done) VALUES ($1, $2) RETURNING {COLUMNS}");
    let task = from_row(tx.query_one(&sql, &[&new.title, &new.done])?);
    outbox::add(tx, task.id, Change::Created)?;
    Ok(task)
}

/// A patch that changes nothing makes no event, so repeating one is harmless.
pub fn update(tx: &mut Transaction, id: i64, patch: &Patch) -> SqlResult<Option<Task>> {
    let sql = "UPDATE tasks SET title = coalesce($2, title), done = coalesce($3, done)
               WHERE id = $1 AND (title <> $2 OR done <> $3)";
    if tx.execute(sql, &[&id, &patch.title, &patch.done])? > 0 {
        outbox::add(tx, id, Change::Updated)?;
    }
    find(tx, id)
}

/// Says whether there was such a task.
pub fn delete(tx: &mut Transaction, id: i64) -> SqlResult<bool> {
    let existed = tx.execute("DELETE FROM tasks WHERE id = $1", &[&id])? > 0;
    if existed {
        outbox::add(tx, id, Change::Deleted)?;
    }
    Ok(existed)
}
