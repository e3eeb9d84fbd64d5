//! Lesson 10: overload. By hand, then `curl -Z --parallel-immediate 'localhost:3800/work?[1-100]'`:
//!
//!     cargo run -p lessons --bin lesson10 -- serve-all

use std::time::Duration;
use std::{io, thread};

use lastcall::logging::Logger;
use lastcall::overload::Bulkhead;
use lastcall::pool::{Pool, PoolLimits};
use lastcall::{Config, Exit, Handler, Lifecycle, Router, handler};

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["serve-all", "shed", "bulkhead"]) else {
        return Ok(Exit::USAGE);
    };
    let mut config = Config::from_env()?;
    config.shed_delay = (way == "shed").then_some(Duration::from_millis(100));

    Ok(Lifecycle::run_with(config, |lp, lifecycle| {
        Logger::default().install()?;
        let mut limits = PoolLimits::default();
        (limits.threads, limits.wait_timeout) = (4, Duration::from_millis(500));
        let db = Pool::new(lp, "db", limits)?;

        let routes = Router::new()
            .get("/livez", |_, _, res| res.text("alive\n"))
            .get("/work", |_, _, res| {
                // Stands for 20 ms of computing, on a machine of any speed.
                thread::sleep(Duration::from_millis(20));
                res.text("done\n");
            })
            .route("GET", "/login", query(db.clone(), Duration::from_millis(1)));
        let report = query(db, Duration::from_secs(2));
        let routes = if way == "bulkhead" {
            routes.route("GET", "/report", Bulkhead::new(lp, "reports", 2).around(report))
        } else {
            routes.route("GET", "/report", report)
        };
        lifecycle.serve(lp, routes)?;
        Ok(())
    }))
}

/// A handler that holds one of the pool's threads for `time`.
fn query(db: Pool, time: Duration) -> impl Handler {
    handler(move |lp, _, res| {
        let job = move |_: &mut ()| thread::sleep(time);
        db.run(lp, job, |_, result| match result {
            Ok(()) => res.text("done\n"),
            Err(error) => res.error(error.to_http()),
        });
    })
}
