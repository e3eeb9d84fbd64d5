//! A server with no shutdown code, for `lastcall run`: SIGTERM kills it on the spot.
//!
//! It listens on the port or address in its argument, or else in `PORT`. Files in its folder are its flags.

use std::error::Error;
use std::path::Path;
use std::time::Duration;
use std::{env, process};

use lastcall::{Exit, HttpError, Limits, Listener, Loop, Request, Responder, Router, Server};

/// A failing test may leave it behind.
const LONGEST_LIFE: Duration = Duration::from_secs(300);
const FLAG_INTERVAL: Duration = Duration::from_millis(5);

fn main() -> Result<Exit, Box<dyn Error>> {
    let port = env::args().nth(1).map_or_else(|| env::var("PORT"), Ok)?;
    let routes = Router::new()
        .get("/pid", |_, _, res| res.text(process::id().to_string()))
        .get("/slow", slow)
        .get("/held", |lp, _, res| {
            println!("holding a request");
            answer_when_released(lp, res);
        })
        .post("/echo", |_, req, res| res.bytes(req.body()))
        .get("/health", health)
        .get("/block", |_, _, res| {
            println!("blocking");
            while !has_flag("release") {
                std::thread::sleep(FLAG_INTERVAL);
            }
            res.text(process::id().to_string());
        })
        .get("/flood", |_, _, res| res.pipe(std::io::repeat(b'.')))
        .get("/drip", |lp, _, res| {
            let body = res.stream();
            lp.set_interval(20 * FLAG_INTERVAL, move |_, _| _ = body.write("."));
        })
        .get("/header/{name}", |_, req, res| {
            res.text(req.header(&req.param("name").unwrap()).unwrap_or_default());
        })
        .get("/exit", |lp, _, res| {
            println!("exiting");
            // Dropping it would answer 500.
            std::mem::forget(res);
            lp.set_exit_code(7);
            lp.stop();
        })
        .fallback(lastcall::handler(|_, req, res| res.text(format!("the app's {}", req.path()))));
    let (mut lp, mut limits) = (Loop::new()?, Limits::default());
    (limits.deadline, limits.max_body_bytes) = (None, limits.max_buffered_bytes);
    let listeners = Listener::bind(&port)?;
    while has_flag("stuck") {
        std::thread::sleep(FLAG_INTERVAL);
    }
    Server::start(&mut lp, listeners, limits, routes)?;
    lp.set_timeout(LONGEST_LIFE, Loop::stop);
    Ok(lp.run()?)
}

fn health(lp: &mut Loop, req: &Request, res: Responder) {
    let is_wrong = |name, wanted| has_flag("strict") && req.header(name) != Some(wanted);
    let status = match () {
        () if has_flag("mute") => {
            println!("leaving a check unanswered");
            return answer_when_released(lp, res);
        }
        () if has_flag("sick") || has_flag(&format!("sick-{}", process::id())) => 500,
        () if is_wrong("host", "shop.example") => 400,
        () if has_flag("moved") || is_wrong("x-forwarded-proto", "https") => 301,
        () => 200,
    };
    res.status(status).end();
}

fn slow(lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    let delay = Duration::from_millis(req.parse_query("ms")?.unwrap_or_default());
    lp.set_timeout(delay, |_| res.text("slow result\n"));
    Ok(())
}

fn answer_when_released(lp: &mut Loop, res: Responder) {
    match has_flag("release") {
        true => res.text(process::id().to_string()),
        false => _ = lp.set_timeout(FLAG_INTERVAL, |lp| answer_when_released(lp, res)),
    }
}

fn has_flag(name: &str) -> bool {
    Path::new(name).exists()
}
