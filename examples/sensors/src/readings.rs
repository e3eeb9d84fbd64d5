//! What a reading is, and the SQL that keeps it. Nothing here knows of the loop.

use rusqlite::{Connection, Result};

const BATCH_SIZE: usize = 1000;
const MAX_NAME_BYTES: usize = 64;

#[derive(Debug)]
pub struct Reading {
    sensor: String,
    value: f64,
}

impl Reading {
    pub fn parse(text: &str) -> Result<Reading, &'static str> {
        const USAGE: &str = "expected a name of up to 64 ASCII characters, a space and a number";
        let (sensor, value) = text.trim().split_once(' ').ok_or(USAGE)?;
        let is_name =
            sensor.len() <= MAX_NAME_BYTES && sensor.bytes().all(|it| it.is_ascii_graphic());
        let value = value.parse().ok().filter(|value: &f64| is_name && value.is_finite());
        Ok(Reading { sensor: sensor.into(), value: value.ok_or(USAGE)? })
    }
}

/// Readings for the upstream, as lines of `ID SENSOR VALUE`.
#[derive(Default)]
pub struct Batch {
    pub text: String,
    pub last_id: i64,
    pub is_full: bool,
}

/// In a hot restart two processes write. Each waits for the other's lock, for up to 5 s.
pub fn open(path: &str) -> Result<Connection> {
    let db = Connection::open(path)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         CREATE TABLE IF NOT EXISTS readings (id INTEGER PRIMARY KEY AUTOINCREMENT, sensor TEXT, value REAL);
         CREATE TABLE IF NOT EXISTS forwarded AS SELECT 0 AS last_id;",
    )?;
    Ok(db)
}

pub fn insert(db: &mut Connection, reading: &Reading) -> Result<usize> {
    let sql = "INSERT INTO readings (sensor, value) VALUES (?, ?)";
    db.prepare_cached(sql)?.execute((&reading.sensor, reading.value))
}

/// The oldest readings that the upstream has yet to take.
pub fn next_batch(db: &mut Connection) -> Result<Option<Batch>> {
    let sql =
        "SELECT * FROM readings WHERE id > (SELECT last_id FROM forwarded) ORDER BY id LIMIT ?";
    let (mut select, mut batch) = (db.prepare_cached(sql)?, Batch::default());
    for (row, count) in select.query_map([BATCH_SIZE], |row| row.try_into())?.zip(1..) {
        let (id, sensor, value): (i64, String, f64) = row?;
        batch.text += &format!("{id} {sensor} {value}\n");
        (batch.last_id, batch.is_full) = (id, count == BATCH_SIZE);
    }
    Ok(Some(batch).filter(|batch| !batch.text.is_empty()))
}

pub fn mark_forwarded(db: &mut Connection, last_id: i64) -> Result<()> {
    db.execute("UPDATE forwarded SET last_id = max(last_id, ?)", [last_id]).map(drop)
}
