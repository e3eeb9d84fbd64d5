//! A worker with no HTTP server, whose source and jobs are on pools. Each job runs until the
//! shutdown has begun and its lease has been renewed since, or for ever with `JOBS_HANG` set.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use lastcall::pool::{Pool, PoolLimits};
use lastcall::worker::{Claim, Lease, Outcome, Reply, Source, Worker, WorkerLimits};
use lastcall::{AbortSignal, Exit, Lifecycle, Loop};

/// The jobs that may finish.
type Released = Arc<(Mutex<Vec<u32>>, Condvar)>;

/// Makes up jobs without end.
struct Counter {
    pool: Pool<u32>,
    stopping: AbortSignal,
    released: Released,
}

impl Source for Counter {
    type Job = u32;

    fn claim(&self, lp: &mut Loop, _: usize, _: Duration, reply: Reply<Vec<Claim<u32>>>) {
        reply.run_on(lp, &self.pool, |last| {
            *last += 1;
            Ok::<_, String>(vec![Claim::new(last.to_string(), 1, *last)])
        });
    }

    fn renew(&self, _: &mut Loop, &job: &u32, _: Duration, reply: Reply<Lease>) {
        if self.stopping.is_aborted() && std::env::var_os("JOBS_HANG").is_none() {
            self.released.0.lock().unwrap().push(job);
            self.released.1.notify_all();
        }
        reply.ok(Lease::Held);
    }

    fn settle(&self, lp: &mut Loop, &job: &u32, outcome: Outcome, reply: Reply<()>) {
        reply.run_on(lp, &self.pool, move |_| {
            log::info!("settled {job}: {outcome:?}");
            Ok::<_, String>(())
        });
    }
}

fn main() -> Exit {
    env_logger::Builder::new().parse_filters("info").init();
    Lifecycle::run(|lp, lifecycle| {
        let mut one_thread = PoolLimits::default();
        one_thread.threads = 1;
        let pool = Pool::with_state(lp, "queue", one_thread, || Ok::<_, String>(0))?;
        let jobs = Pool::new(lp, "jobs", PoolLimits::default())?;
        pool.close_with(lifecycle);
        jobs.close_with(lifecycle);
        let released = Released::default();
        let source =
            Counter { pool, stopping: lifecycle.shutdown_signal(), released: released.clone() };
        let mut limits = WorkerLimits::default();
        (limits.max_running, limits.lease) = (2, Duration::from_secs(6));
        Worker::start(lp, lifecycle, "counter", limits, source, move |lp, &job, attempt| {
            log::info!("running {job}");
            let released = released.clone();
            attempt.run_on(lp, &jobs, move |_| {
                let (list, changed) = &*released;
                changed
                    .wait_while(list.lock().unwrap(), |list| !list.contains(&job))
                    .map(drop)
                    .map_err(|error| error.to_string())
            });
        })?;
        Ok(())
    })
}
