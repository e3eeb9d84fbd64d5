//! The relay: a worker whose jobs are batches of the outbox, and whose work is to publish them.
//!
//! No transaction is open while it waits for Redis, so a hung Redis holds nothing of PostgreSQL's.

use std::time::Duration;

use lastcall::Loop;
use lastcall::pool::Pool;
use lastcall::worker::{Attempt, Claim, Lease, Outcome, Reply, Source, Worker};
use postgres::Transaction;

use super::stream::Stream;
use crate::db::Db;
use crate::db::outbox::{self, Event};

const BATCH_SIZE: i64 = 100;
/// A longer backlog stays in the outbox. In the stream it would wait until it was published again.
const MAX_STREAM_LENGTH: usize = 500;
/// An event with no effect after this many leases is published again, in case Redis lost it.
const LEASES_BEFORE_REPUBLISHING: u32 = 8;

type Batch = Vec<Event>;

pub fn publish(lp: &mut Loop, redis: &Pool<Stream>, batch: &Batch, attempt: Attempt, next: Worker) {
    let batch = batch.clone();
    let add = move |stream: &mut Stream| stream.add(&batch);
    redis.run_unless(lp, &attempt.signal(), add, move |lp, added| {
        if added.is_ok() {
            next.wake(lp);
        }
        attempt.finish(added);
    });
}

pub struct Outbox {
    db: Db,
    redis: Pool<Stream>,
    republish_after: Duration,
}

impl Outbox {
    pub fn new(db: Db, redis: Pool<Stream>, lease: Duration) -> Outbox {
        Outbox { db, redis, republish_after: lease * LEASES_BEFORE_REPUBLISHING }
    }

    fn postpone<T>(&self, lp: &mut Loop, batch: &Batch, delay: Duration, reply: Reply<T>, ok: T) {
        let ids: Vec<i64> = batch.iter().map(|event| event.id).collect();
        let work = move |tx: &mut Transaction| outbox::postpone(tx, &ids, delay);
        self.db.transact_unless(lp, &reply.signal(), work, |_, result| {
            reply.finish(result.map(|()| ok));
        });
    }
}

impl Source for Outbox {
    type Job = Batch;

    /// It asks Redis first. While that is down or the stream is full, the outbox is left alone.
    fn claim(&self, lp: &mut Loop, _: usize, lease: Duration, reply: Reply<Vec<Claim<Batch>>>) {
        let db = self.db.clone();
        self.redis.run_unless(lp, &reply.signal(), Stream::length, move |lp, asked| match asked {
            Ok(length) if length < MAX_STREAM_LENGTH => claim_batch(lp, &db, lease, reply),
            Ok(_) => reply.ok(Vec::new()),
            Err(error) => reply.fail(error),
        });
    }

    /// It does not ask whether another relay has the batch, as publishing twice is harmless.
    fn renew(&self, lp: &mut Loop, batch: &Batch, lease: Duration, reply: Reply<Lease>) {
        self.postpone(lp, batch, lease, reply, Lease::Held);
    }

    fn settle(&self, lp: &mut Loop, batch: &Batch, outcome: Outcome, reply: Reply<()>) {
        let delay = match outcome {
            Outcome::Done | Outcome::GiveUp { .. } => self.republish_after,
            Outcome::Retry { delay, .. } => delay,
            Outcome::GiveBack => Duration::ZERO,
        };
        self.postpone(lp, batch, delay, reply, ());
    }
}

fn claim_batch(lp: &mut Loop, db: &Db, lease: Duration, reply: Reply<Vec<Claim<Batch>>>) {
    let work = move |tx: &mut Transaction| outbox::claim(tx, BATCH_SIZE, lease);
    // Always a first attempt, as the relay never gives up on an event.
    let one_claim = |batch: Batch| {
        let name = batch.first().map(|first| format!("batch from event {}", first.id));
        Vec::from_iter(name.map(|name| Claim::new(name, 1, batch)))
    };
    db.transact_unless(lp, &reply.signal(), work, move |_, result| {
        reply.finish(result.map(one_claim))
    });
}
