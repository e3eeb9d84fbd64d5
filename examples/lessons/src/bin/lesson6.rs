//! Lesson 6: resources in order. By hand, then `curl localhost:3800/order` and at once Ctrl-C:
//!
//!     cargo run -p lessons --bin lesson6 -- pool-first

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use lastcall::logging::Logger;
use lastcall::pool::{Pool, PoolLimits};
use lastcall::{Exit, Lifecycle, Loop, Responder, Router};

/// Events that wait in memory, to be sent as one batch.
type Telemetry = Rc<RefCell<Vec<&'static str>>>;

fn main() -> Exit {
    let Some(way) = lessons::way(&["pool-first", "no-flush", "in-order"]) else {
        return Exit::USAGE;
    };
    Lifecycle::run(|lp, lifecycle| {
        Logger::default().install()?;
        let telemetry = Telemetry::default();
        let events = telemetry.clone();
        let every_minute = lp.set_interval(Duration::from_secs(60), move |_, _| flush(&events));
        lp.unref(every_minute);
        if way != "no-flush" {
            let events = telemetry.clone();
            lifecycle.on_close("telemetry", move |_, closing| {
                flush(&events);
                closing.ok();
            });
        }

        let db = Pool::new(lp, "db", PoolLimits::default())?;
        if way == "pool-first" {
            let db = db.clone();
            lifecycle.on_shutdown(move |lp, _| db.close(lp, |_| println!("the pool has closed")));
        } else {
            db.close_with(lifecycle);
        }

        let routes = Router::new().get("/order", move |lp, _, res| {
            println!("taking the payment");
            let (db, events) = (db.clone(), telemetry.clone());
            lp.set_timeout(Duration::from_millis(1500), move |lp| save(lp, &db, events, res));
        });
        lifecycle.serve(lp, routes)?;
        Ok(())
    })
}

fn save(lp: &mut Loop, db: &Pool, events: Telemetry, res: Responder) {
    let insert = |_: &mut ()| println!("writing the order");
    db.run(lp, insert, move |_, result| {
        events.borrow_mut().push(if result.is_ok() { "order saved" } else { "order failed" });
        match result {
            Ok(()) => res.text("saved\n"),
            Err(error) => res.status(500).text(format!("paid, but not saved: {error}\n")),
        }
    });
}

/// Printing stands for sending the batch to a collector.
fn flush(events: &Telemetry) {
    println!("telemetry sent: {:?}", events.take());
}
