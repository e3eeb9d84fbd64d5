//! A queue worker that meets a fatal error, reports it, and leaves.
//!
//! ```sh
//! SENTRY_DSN=http://key@127.0.0.1:9000/1 cargo run --example worker
//! ```
//!
//! There are two usual ways to get this wrong. Calling `exit` loses the report, which is still in
//! a queue. Only setting the exit code never ends, as the poller keeps the loop alive. Here the
//! job in hand finishes, the queue closes, the report is delivered, and `main` returns 1.

use std::time::Duration;

use lastcall::{Exit, Lifecycle, Loop};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const JOB_TIME: Duration = Duration::from_millis(150);

fn main() -> Exit {
    env_logger::Builder::from_env(env_logger::Env::new().default_filter_or("info")).init();
    Lifecycle::run(|lp, lifecycle| {
        lifecycle.on_close("the queue", |_, closing| closing.ok());
        let mut queue = ["invoice 1", "invoice 2", "\0\0\0", "invoice 4"].into_iter();
        let stopping = lifecycle.shutdown_signal();
        // Nothing ever clears this interval, as if it were deep inside a queue's client library.
        lp.set_interval(POLL_INTERVAL, move |lp, _| {
            if !stopping.is_aborted() {
                queue.next().into_iter().for_each(|job| work_on(lp, job));
            }
        });
        Ok(())
    })
}

fn work_on(lp: &mut Loop, job: &'static str) {
    if !job.starts_with("invoice") {
        return lp.fatal(format_args!("the queue is corrupt: it gave {job:?}"));
    }
    // The guard is what makes a shutdown wait for this job before it closes the queue.
    let guard = lp.guard(job);
    lp.set_timeout(JOB_TIME, move |_| {
        log::info!("sent {job}");
        drop(guard);
    });
}
