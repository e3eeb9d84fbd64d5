//! An application with a route for each way to go wrong. Its argument picks how the loop runs.

use std::error::Error;
use std::io::Write;
use std::time::Duration;
use std::{env, io, thread};

use lastcall::pool::{Pool, PoolLimits};
use lastcall::{Exit, Handler, HttpError, Lifecycle, Loop, Plan, Router, ShutdownTrigger};

const HOUR: Duration = Duration::from_secs(3600);
/// The watchdog fires within a second after the deadline, which tests set well below another.
const LONGER_THAN_THE_WATCHDOG: Duration = Duration::from_secs(2);

fn main() -> Exit {
    env_logger::Builder::new().filter_level(log::LevelFilter::Info).init();
    match env::args().nth(1).as_deref() {
        None => Lifecycle::run(start),
        Some("on-a-thread") => thread::spawn(|| Lifecycle::run(start)).join().unwrap(),
        Some("blocked-start") => Lifecycle::run(|_, _| block()),
        Some("slow-after-run") => shut_down_slowly(Loop::new().unwrap(), Duration::ZERO),
        Some("manual-clock") => {
            shut_down_slowly(Loop::with_manual_clock().unwrap(), LONGER_THAN_THE_WATCHDOG)
        }
        Some(other) => panic!("there is no mode called {other}"),
    }
}

fn start(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    lifecycle.on_close("cache", |_, closing| closing.ok());
    let routes = Router::new().post("/echo", |_, req, res| res.bytes(req.body()));
    let routes = with_blocks(with_fatal_errors(routes), lifecycle.trigger(lp)?);
    let routes = with_pool(routes, lp, lifecycle)?.on_head(|lp, head| {
        match head.path() {
            "/fatal/head" => lp.fatal("the disk is gone"),
            "/block/head" => block(),
            _ => {}
        }
        Plan::buffer()
    });
    lifecycle.serve(lp, routes)?;
    Ok(())
}

/// Blocks for `in_loop`, or else after the loop has returned but while it still exists.
fn shut_down_slowly(mut lp: Loop, in_loop: Duration) -> Exit {
    let lifecycle = Lifecycle::new(&mut lp, lastcall::Config::from_env().unwrap()).unwrap();
    let trigger = lifecycle.trigger(&mut lp).unwrap();
    lifecycle.on_shutdown(move |_, _| thread::sleep(in_loop));
    lifecycle.shut_down(&mut lp);
    let exit = lp.run().unwrap();
    trigger.shut_down();
    thread::sleep(LONGER_THAN_THE_WATCHDOG - in_loop);
    log::info!("main returns");
    exit
}

fn block() -> ! {
    log::info!("blocking");
    loop {
        thread::sleep(HOUR);
    }
}

fn with_fatal_errors(routes: Router) -> Router {
    routes
        .get("/poller", |lp, _, res| {
            lp.set_interval(Duration::from_millis(10), |_, _| {});
            res.end();
        })
        .get("/fatal/drops", |lp, _, _res| lp.fatal("the disk is gone"))
        .get("/fatal/errs", |lp, _, _res| {
            lp.fatal("the disk is gone");
            Err(HttpError::new(404, "not found"))
        })
        .get("/fatal/keeps", |lp, _, res| {
            let signal = res.signal();
            let timer = lp.set_timeout(HOUR, |_| res.end());
            signal.on_abort(move |lp, _| lp.clear_timeout(timer));
            lp.fatal("the disk is gone");
        })
        .get("/fatal/answers", |lp, _, res| {
            res.status(202).end();
            lp.fatal("the disk is gone");
        })
        .get("/fatal/timer", |lp, _, res| {
            lp.set_timeout(Duration::ZERO, |_| res.answer_with(|_| panic!("the disk is gone")));
        })
}

fn with_blocks(routes: Router, trigger: ShutdownTrigger) -> Router {
    let blocks = |before: fn(&mut Loop)| {
        lastcall::handler(move |lp, _, _res| -> () {
            before(lp);
            block()
        })
    };
    routes
        .route("GET", "/block", blocks(|_| {}))
        .route("GET", "/block/fatal", blocks(|lp| lp.fatal("the disk is gone")))
        .get("/block/trigger", move |_, _, _res| -> () {
            let trigger = trigger.clone();
            thread::spawn(move || trigger.shut_down());
            block()
        })
        .get("/block/timer", |lp, _, res| {
            lp.set_timeout(Duration::ZERO, |_| block());
            res.end();
        })
        .get("/block/stderr", |_, _, _res| -> () {
            println!("blocking");
            // Single bytes, so that the pipe has no room left for even a short line.
            loop {
                io::stderr().write_all(b".").unwrap();
            }
        })
        .get("/block/briefly", |lp, _, res| {
            log::info!("blocking");
            thread::sleep(LONGER_THAN_THE_WATCHDOG);
            lp.set_timeout(HOUR, |_| res.end());
        })
}

struct Connection;

impl Drop for Connection {
    fn drop(&mut self) {
        log::info!("disconnected on {}", thread::current().name().unwrap());
    }
}

fn with_pool(routes: Router, lp: &mut Loop, lifecycle: &Lifecycle) -> io::Result<Router> {
    let pool = Pool::with_state(lp, "db", PoolLimits::default(), || io::Result::Ok(Connection))?;
    pool.close_with(lifecycle);
    Ok(routes.get("/pool/{job}", move |lp, req, res| {
        let name = req.param("job").unwrap().into_owned();
        pool.run(
            lp,
            move |_| run_job(&name),
            |_, result| match result {
                Ok(()) => res.end(),
                Err(error) => res.error(error.to_http()),
            },
        );
    }))
}

fn run_job(name: &str) {
    match name {
        "panics" => panic!("the disk is gone"),
        "sticks" => block(),
        _ => {}
    }
}
