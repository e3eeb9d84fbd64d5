//! A sensor gateway. Readings come over UDP, TCP and HTTP, go into SQLite, and are forwarded in batches.

mod forward;
mod readings;

use std::env;
use std::error::Error;
use std::rc::Rc;

use forward::Upstream;
use lastcall::client::{Client, ClientLimits};
use lastcall::logging::Logger;
use lastcall::pool::{Pool, PoolLimits};
use lastcall::{Exit, HttpError, Lifecycle, Loop, Router};
use readings::Reading;

type Db = Pool<rusqlite::Connection>;

fn main() -> Exit {
    Lifecycle::run(start)
}

fn start(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    Logger::from_env()?.install()?;
    lifecycle.enable_hot_restart(lp)?;
    let sensors = env::var("SENSORS").unwrap_or("127.0.0.1:9000".into());
    let path = env::var("DATABASE").unwrap_or("sensors.db".into());
    let url = env::var("UPSTREAM").map_err(|_| "set UPSTREAM to the URL that takes the batches")?;

    // SQLite has one writer at a time. UDP cannot be slowed down, so the queue is long.
    let mut limits = PoolLimits::default();
    (limits.threads, limits.max_waiting) = (1, 65_536);
    let db = Pool::with_state(lp, "sqlite", limits, move || readings::open(&path))?;
    db.close_with(lifecycle);

    let client = Client::new(ClientLimits::default());
    client.resolve(lp, &url)?;
    let upstream = Rc::new(Upstream { db: db.clone(), client, url, lifecycle: lifecycle.clone() });
    upstream.clone().flush_soon(lp);
    // As a resource, it comes after every reading has been stored, and before the pool closes.
    lifecycle.on_close("the last batch", |lp, closing| upstream.flush(lp, Some(closing)));

    let for_udp = db.clone();
    lifecycle.serve_udp(lp, &sensors, move |lp, _, message, _| {
        store(lp, &for_udp, &String::from_utf8_lossy(message));
    })?;

    let for_tcp = db.clone();
    lifecycle.serve_tcp(lp, &sensors, move |_, socket| {
        let db = for_tcp.clone();
        socket.on_line(move |lp, socket, line| {
            store(lp, &db, line);
            db.throttle(socket.input());
        });
        socket.on_drain(|_, socket| socket.end());
    })?;

    let routes = Router::new().post("/readings", move |lp, req, res| {
        let reading = Reading::parse(req.text()?).map_err(|why| HttpError::new(400, why))?;
        let created = res.and_then(|_, _, res| {
            res.status(201).end();
            Ok(())
        });
        db.run(lp, move |db| readings::insert(db, &reading), created);
        Ok(())
    });
    lifecycle.serve(lp, routes.get("/readyz", lifecycle.readiness()))?;
    Ok(())
}

/// For a sender that gets no answer, so only the log can tell of a failure.
fn store(lp: &mut Loop, db: &Db, text: &str) {
    match Reading::parse(text) {
        Ok(reading) => db.run_with(lp, reading, readings::insert, |_, stored, reading| {
            _ = stored.inspect_err(|error| log::error!("cannot store {reading:?}: {error}"));
        }),
        Err(why) => log::warn!("ignored {:?}: {why}", format!("{text:.80}")),
    }
}
