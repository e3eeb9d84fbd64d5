//! Lesson 9: the blocked loop. By hand, then `curl localhost:3800/spin` and Ctrl-C. The `blocked`
//! way ends only with `kill -KILL` and the pid that it prints.
//!
//!     cargo run -p lessons --bin lesson9 -- blocked

use std::io;
use std::time::Duration;

use lastcall::logging::Logger;
use lastcall::pool::{Pool, PoolLimits};
use lastcall::{Config, Exit, Lifecycle, Router};

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["blocked", "watchdog", "pool"]) else { return Ok(Exit::USAGE) };
    let mut config = Config::from_env()?;
    config.shutdown_timeout = Duration::from_millis(500);
    config.limits.deadline = None;
    // It is on by default. Here each way shows one thing.
    config.watchdog = way == "watchdog";

    Ok(Lifecycle::run_with(config, |lp, lifecycle| {
        Logger::default().install()?;
        let pool = Pool::new(lp, "spinners", PoolLimits::default())?;
        let routes = Router::new().get("/livez", |_, _, res| res.text("alive\n"));
        let routes = routes.get("/spin", move |lp, _, res| {
            println!("starting to spin");
            if way == "pool" {
                pool.run(lp, |_| spin(), |_, result| res.text(format!("{result:?}\n")));
            } else {
                spin();
                res.text("done\n");
            }
        });
        lifecycle.serve(lp, routes)?;
        Ok(())
    }))
}

/// Stands for a runaway regular expression, or a loop whose condition never turns false.
fn spin() {
    loop {
        std::hint::spin_loop();
    }
}
