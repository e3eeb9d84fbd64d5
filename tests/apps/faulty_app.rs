//! An application with a route for each way to go wrong. Its argument picks how the loop runs.

use std::error::Error;
use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, io, thread};

use lastcall::pool::{Pool, PoolLimits};
use lastcall::{
    Config, Exit, Handler, HttpError, Lifecycle, Loop, Plan, Router, ShutdownTrigger, Signal,
};

const HOUR: Duration = Duration::from_secs(3600);
/// The watchdog fires within a second after the deadline, which tests set well below another.
const LONGER_THAN_THE_WATCHDOG: Duration = Duration::from_secs(2);
const SPARE_SIGNALS: [Signal; 4] = [Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];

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
        Some("panicking-start") => run_then(|_, _| panic!("the schema is too new")),
        Some("reloads") => run_then(add_reload_hooks),
        Some("early-sighup") => run_then(|lp, lifecycle| {
            signal_hook::low_level::raise(Signal::HUP.number())?;
            add_reload_hooks(lp, lifecycle)
        }),
        Some("listens-before") => listen_before_the_lifecycle().unwrap(),
        Some("listens-after") => run_then(|lp, _| listen(lp).map(drop)),
        Some("listened-once") => {
            run_then(|lp, _| listen(lp).map(|all| all.into_iter().for_each(|it| lp.destroy(it))))
        }
        Some("has-handlers") => run_with_handlers(),
        Some("slow-endings") => Lifecycle::run(start_with_slow_endings),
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

/// Starts as usual, and then does `more`.
fn run_then(more: fn(&mut Loop, &Lifecycle) -> io::Result<()>) -> Exit {
    Lifecycle::run(|lp, lifecycle| {
        start(lp, lifecycle)?;
        Ok(more(lp, lifecycle)?)
    })
}

fn add_reload_hooks(lp: &mut Loop, lifecycle: &Lifecycle) -> io::Result<()> {
    lifecycle.on_reload(lp, |_| log::info!("reloaded the routes"))?;
    lifecycle.on_reload(lp, |_| log::info!("reloaded the keys"))
}

fn listen(lp: &mut Loop) -> io::Result<Vec<lastcall::SignalListener>> {
    let listen = |signal| lp.on_signal(signal, move |_| log::info!("heard {signal}"));
    SPARE_SIGNALS.into_iter().map(listen).collect()
}

fn listen_before_the_lifecycle() -> Result<Exit, Box<dyn Error>> {
    let mut lp = Loop::new()?;
    listen(&mut lp)?;
    let lifecycle = Lifecycle::new(&mut lp, Config::from_env()?)?;
    start(&mut lp, &lifecycle)?;
    Ok(lp.run()?)
}

/// Handlers that the loop knows nothing of, as another library would install them.
fn run_with_handlers() -> Exit {
    for signal in SPARE_SIGNALS {
        let flag = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(signal.number(), flag.clone()).unwrap();
        thread::spawn(move || {
            while !flag.load(Ordering::SeqCst) {
                thread::sleep(Duration::from_millis(10));
            }
            log::info!("heard {signal}");
        });
    }
    Lifecycle::run(start)
}

/// Its responses never end, and cutting each one short takes as long as thousands would. With
/// `BLOCK_AFTER`, the loop blocks once it has cut that many.
fn start_with_slow_endings(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    let routes = Router::new().get("/", |lp, _, res| {
        let body = res.stream();
        lp.set_timeout(HOUR, |_| drop(body));
    });
    let mut left: usize = env::var("BLOCK_AFTER").map_or(Ok(usize::MAX), |it| it.parse())?;
    lifecycle.serve(lp, routes)?.on_complete(lp, move |_, _| {
        left = left.checked_sub(1).unwrap_or_else(|| block());
        thread::sleep(Duration::from_millis(100));
    });
    Ok(())
}

/// Blocks for `in_loop`, or else after the loop has returned but while it still exists.
fn shut_down_slowly(mut lp: Loop, in_loop: Duration) -> Exit {
    let lifecycle = Lifecycle::new(&mut lp, Config::from_env().unwrap()).unwrap();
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
        .route("GET", "/block/any/{name}", blocks(|_| {}))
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
        .get("/block/harmless", |_, _, res| {
            thread::sleep(LONGER_THAN_THE_WATCHDOG);
            res.end();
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
    let pool =
        Pool::with_lazy_state(lp, "db", PoolLimits::default(), || io::Result::Ok(Connection))?;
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
        "spawns" => {
            let mut child = Command::new("/bin/sleep").arg("600").spawn().unwrap();
            log::info!("started pid {}", child.id());
            child.wait().unwrap();
        }
        _ => {}
    }
}
