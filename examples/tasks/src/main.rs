//! A tasks API on PostgreSQL and Redis that loses nothing to SIGTERM or SIGKILL.

mod api;
mod db;
mod events;
mod settings;
mod telemetry;

use std::error::Error;

use db::Db;
use events::Events;
use lastcall::logging::{Logger, access_log};
use lastcall::metrics::Metrics;
use lastcall::{Exit, Lifecycle, Loop};
use settings::Settings;

fn main() -> Exit {
    match Logger::from_env() {
        Ok(logger) => logger.install().expect("the first logger"),
        Err(error) => {
            eprintln!("tasks: {error}");
            return Exit::USAGE;
        }
    }
    let exit = Lifecycle::run(start);
    log::info!("exit code {}", exit.code());
    log::logger().flush();
    exit
}

fn start(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    let settings = Settings::from_env(lifecycle.config())?;
    let metrics = Metrics::new();

    // These close in the opposite order, once the requests and the jobs have finished.
    telemetry::start(lp, lifecycle)?;
    let db = Db::open(lp, lifecycle, &settings)?;
    let events = Events::open(lp, lifecycle, &settings, db.clone(), &metrics)?;

    let routes = api::routes(&db)
        .get("/readyz", lifecycle.readiness())
        .get("/livez", |_, _, res| res.text("alive\n"))
        .get("/metrics", metrics.handler());
    let server = lifecycle.serve(lp, routes)?;
    metrics.watch_server(lp, server);
    if let Some(shedder) = lifecycle.shedder() {
        metrics.watch_shedder(shedder);
    }
    if settings.logs_requests {
        server.on_complete(lp, access_log);
    }

    let migrating = lifecycle.hold_readiness("migrating the database");
    let lifecycle = lifecycle.clone();
    db::migrations::run(lp, lifecycle.clone(), db.clone(), move |lp| {
        if let Err(error) = events.start(lp, &lifecycle) {
            return lifecycle.abandon_start(lp, error);
        }
        db::idempotency::keep_sweeping(lp, &lifecycle, db);
        drop(migrating);
        log::info!("ready for /tasks");
    });
    Ok(())
}
