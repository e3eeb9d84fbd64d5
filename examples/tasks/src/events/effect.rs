//! What the worker does with an event: it adds a row to `activity`. Put your own effect here.

use lastcall::Loop;
use lastcall::metrics::{Counter, MetricError, Metrics};
use lastcall::worker::Attempt;
use opentelemetry::KeyValue;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt};
use postgres::Transaction;

use super::stream::Delivery;
use crate::db::outbox::{self, Event};
use crate::db::{Db, SqlResult};
use crate::telemetry;

#[derive(Clone)]
pub struct Effect {
    db: Db,
    applied: Counter,
    repeated: Counter,
}

impl Effect {
    pub fn new(db: Db, metrics: &Metrics) -> Result<Effect, MetricError> {
        let help = "Events that the worker has handled.";
        let counter = |result| metrics.counter("tasks_events_total", help, &[("result", result)]);
        Ok(Effect { db, applied: counter("applied")?, repeated: counter("repeated")? })
    }

    pub fn apply(&self, lp: &mut Loop, delivery: &Delivery, attempt: Attempt) {
        let Some(event) = delivery.event.clone() else {
            return attempt.give_up("the entry is not an event");
        };
        let (name, id) = ("process event".into(), [KeyValue::new("tasks.event.id", event.id)]);
        let span = telemetry::start_span(name, SpanKind::Consumer, &event.trace, id);
        let Effect { applied, repeated, .. } = self.clone();
        let work = move |tx: &mut Transaction| record_once(tx, &event);
        self.db.transact_unless(lp, &attempt.signal(), work, move |_, result| {
            match &result {
                Ok(true) => applied.add(1),
                Ok(false) => repeated.add(1),
                Err(error) => span.span().set_status(Status::error(error.to_string())),
            }
            span.span().end();
            attempt.finish(result.map(drop));
        });
    }
}

/// Says whether this was the first time.
fn record_once(tx: &mut Transaction, event: &Event) -> SqlResult<bool> {
    let is_first = outbox::take(tx, event.id)?;
    if is_first {
        let sql = "INSERT INTO activity (event_id, task_id, change) VALUES ($1, $2, $3)";
        tx.execute(sql, &[&event.id, &event.task_id, &event.change])?;
    }
    Ok(is_first)
}
