//! The consumer group as a source of jobs. An entry's idle time in Redis serves as its lease.

use std::time::Duration;

use lastcall::pool::{JobError, Pool};
use lastcall::worker::{Claim, Lease, Outcome, Reply, Source};
use lastcall::{Lifecycle, Loop};

use super::stream::{Delivery, Stream};

pub struct Consumer {
    redis: Pool<Stream>,
    lease: Duration,
}

impl Consumer {
    /// It leaves the group at shutdown, before the pool closes.
    pub fn join(lifecycle: &Lifecycle, redis: Pool<Stream>, lease: Duration) -> Consumer {
        let pool = redis.clone();
        lifecycle.on_close("the Redis consumer", move |lp, closing| {
            pool.run(lp, Stream::forget_idle_consumers, |_, result| match result {
                // With Redis down there is nothing to leave. The next process to stop tidies up.
                Err(JobError::Failed(error)) if !error.0.is_timeout() => {
                    log::warn!("cannot leave the consumer group: {error}");
                    closing.ok();
                }
                left => closing.finish(left),
            });
        });
        Consumer { redis, lease }
    }
}

impl Source for Consumer {
    type Job = Delivery;

    fn claim(
        &self,
        lp: &mut Loop,
        most: usize,
        lease: Duration,
        reply: Reply<Vec<Claim<Delivery>>>,
    ) {
        let claim =
            |delivery: Delivery| Claim::new(delivery.entry.clone(), delivery.attempt, delivery);
        reply.run_on(lp, &self.redis, move |stream| {
            stream.claim(most, lease).map(|claimed| claimed.into_iter().map(claim).collect())
        });
    }

    fn renew(&self, lp: &mut Loop, delivery: &Delivery, _: Duration, reply: Reply<Lease>) {
        let delivery = delivery.clone();
        reply.run_on(lp, &self.redis, move |stream| {
            let is_ours = stream.set_idle(&delivery, Duration::ZERO, delivery.attempt);
            is_ours.map(|is_ours| if is_ours { Lease::Held } else { Lease::Lost })
        });
    }

    fn settle(&self, lp: &mut Loop, delivery: &Delivery, outcome: Outcome, reply: Reply<()>) {
        let (delivery, lease) = (delivery.clone(), self.lease);
        reply.run_on(lp, &self.redis, move |stream| match outcome {
            // An event that is given up on is still in the outbox, and is published again.
            Outcome::Done | Outcome::GiveUp { .. } => stream.remove(&delivery.entry),
            Outcome::Retry { delay, .. } => {
                stream.set_idle(&delivery, lease.saturating_sub(delay), delivery.attempt).map(drop)
            }
            Outcome::GiveBack => stream.set_idle(&delivery, lease, delivery.attempt - 1).map(drop),
        });
    }
}
