//! Lesson 8: exit against exit code. By hand, in two terminals:
//!
//!     cargo run -p lessons --bin lesson8 -- collector
//!     SENTRY_DSN=http://key@127.0.0.1:3800/1 cargo run -p lessons --bin lesson8 -- exit

use std::io;
use std::time::Duration;

use lastcall::report::{Level, Reporter, ReporterLimits};
use lastcall::{Config, Exit, Lifecycle, Loop, Router};

fn main() -> io::Result<Exit> {
    match lessons::way(&["exit", "exit-code", "report-wait-leave", "collector"]) {
        None => Ok(Exit::USAGE),
        Some("collector") => Ok(collector()),
        Some(way) => worker(way),
    }
}

/// Polls a queue, and finds on the second poll that it cannot go on.
fn worker(way: &'static str) -> io::Result<Exit> {
    let dsn = Config::from_env()?.sentry_dsn.ok_or(io::Error::other("set SENTRY_DSN"))?;
    let mut lp = Loop::new()?;
    let reporter = Reporter::new(&mut lp, dsn, ReporterLimits::default());

    let mut polls = 0;
    lp.set_interval(Duration::from_millis(250), move |lp, _poller| {
        polls += 1;
        println!("poll {polls}");
        if polls == 2 {
            println!("the queue is corrupt: reporting it");
            reporter.report(lp, Level::Fatal, "the queue is corrupt");
            lp.set_exit_code(Exit::FAILURE);
            match way {
                #[expect(clippy::exit, reason = "this is the wrong way")]
                "exit" => std::process::exit(1),
                "exit-code" => {}
                _ => reporter.flush(lp, |lp| lp.stop()),
            }
        }
    });
    lp.run()
}

/// Stands where Sentry would, and prints the last line of each report: the event itself.
fn collector() -> Exit {
    Lifecycle::run(|lp, lifecycle| {
        let routes = Router::new().post("/api/1/envelope/", |_, req, res| {
            req.text().map(|report| {
                println!("the collector got {}", report.lines().last().unwrap_or_default());
                res.json("{}");
            })
        });
        let server = lifecycle.serve(lp, routes)?;
        println!("the collector is listening on http://{}", server.local_addr(lp)?);
        Ok(())
    })
}
