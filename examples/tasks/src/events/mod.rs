//! From a change to its effect: the outbox, a relay, a Redis stream and a worker.
//!
//! An event may be delivered more than once. Its effect happens once, because the transaction that
//! has the effect is the one that takes the event out of the outbox.

mod consumer;
mod effect;
mod relay;
mod stream;

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;
use std::{io, process};

use consumer::Consumer;
use effect::Effect;
use lastcall::metrics::Metrics;
use lastcall::pool::Pool;
use lastcall::worker::{Backoff, Worker, WorkerLimits};
use lastcall::{Lifecycle, Loop};
use relay::Outbox;
use stream::Stream;

use crate::db::Db;
use crate::settings::{Bounds, Settings};

const REDIS_THREADS: usize = 4;
/// Below the size of PostgreSQL's pool, so that a backlog leaves threads for requests.
const WORKER_CONCURRENCY: usize = 4;
const MAX_ATTEMPTS: u32 = 10;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct Events {
    db: Db,
    redis: Pool<Stream>,
    effect: Effect,
    lease: Duration,
    bounds: Bounds,
}

impl Events {
    pub fn open(
        lp: &mut Loop,
        lifecycle: &Lifecycle,
        settings: &Settings,
        db: Db,
        metrics: &Metrics,
    ) -> Result<Events, Box<dyn Error>> {
        let (client, lease, bounds) = (settings.redis.clone(), settings.lease, settings.bounds);
        let consumer = consumer_name();
        let open = move || Ok::<_, String>(Stream::new(client.clone(), bounds, consumer.clone()));
        let redis = Pool::with_lazy_state(lp, "redis", bounds.pool_of(REDIS_THREADS), open)?;
        redis.close_with(lifecycle);
        let effect = Effect::new(db.clone(), metrics)?;
        Ok(Events { db, redis, effect, lease, bounds })
    }

    /// Starts the relay and the worker. The tables must exist by now.
    pub fn start(self, lp: &mut Loop, lifecycle: &Lifecycle) -> io::Result<()> {
        let (worker_limits, relay_limits) = (self.limits(WORKER_CONCURRENCY), self.limits(1));
        let Events { db, redis, effect, lease, .. } = self;

        let consumer = Consumer::join(lifecycle, redis.clone(), lease);
        let apply = move |lp: &mut Loop, delivery: &_, attempt| effect.apply(lp, delivery, attempt);
        let worker = Worker::start(lp, lifecycle, "activity", worker_limits, consumer, apply)?;

        let outbox = Outbox::new(db, redis.clone(), lease);
        Worker::start(lp, lifecycle, "relay", relay_limits, outbox, move |lp, batch, attempt| {
            relay::publish(lp, &redis, batch, attempt, worker.clone());
        })?;
        Ok(())
    }

    fn limits(&self, concurrency: usize) -> WorkerLimits {
        let mut limits = WorkerLimits::default();
        limits.max_running = concurrency;
        limits.lease = self.lease;
        limits.call_timeout = (self.bounds.acquire + self.bounds.transaction).min(self.lease / 2);
        limits.max_attempts = MAX_ATTEMPTS;
        // A consumer group cannot hide an entry for longer than a lease.
        limits.retry_backoff = Backoff::new(FIRST_RETRY_DELAY, self.lease);
        limits.poll_interval = POLL_INTERVAL;
        limits
    }
}

/// The pid alone would not do: in containers, every replica has the same one.
fn consumer_name() -> String {
    format!("{}-{:016x}", process::id(), RandomState::new().hash_one(()))
}
