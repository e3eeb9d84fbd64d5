//! The probes, and routes that show each kind of work in flight.

use std::cell::LazyCell;
use std::iter;
use std::rc::Rc;
use std::time::Duration;

use lastcall::files::Files;
use lastcall::metrics::Metrics;
use lastcall::sse::{self, Event, EventStream, StreamOptions};
use lastcall::{HttpError, Lifecycle, Loop, Request, Responder, Router};

const DEFAULT_SLOW_MS: u64 = 1500;
const EVENT_INTERVAL: Duration = Duration::from_secs(1);
const FILLER_BYTES: usize = 256 * 1024;

/// The methods of a GET route.
pub const READING: &str = "GET, HEAD, OPTIONS";

pub fn folder(lifecycle: &Lifecycle, files: Files) -> Router {
    probes(lifecycle).fallback(files)
}

/// What `STATUS_LISTEN` serves.
pub fn status(lifecycle: &Lifecycle, metrics: &Metrics) -> Router {
    probes(lifecycle).get("/metrics", metrics.handler()).options("/metrics", allow(READING))
}

/// A balancer may check a probe with OPTIONS, so that gets the same answer as GET.
fn probes(lifecycle: &Lifecycle) -> Router {
    Router::new()
        .get("/readyz", lifecycle.readiness())
        .options("/readyz", lifecycle.readiness())
        .get("/livez", alive)
        .options("/livez", alive)
        .options("*", |_, _, res| res.status(204).end())
}

pub fn demos(lifecycle: &Lifecycle, metrics: &Metrics) -> Router {
    let filler = LazyCell::new(|| Rc::new(vec![b'x'; FILLER_BYTES]));
    status(lifecycle, metrics)
        .get("/", |_, _, res| res.text("ok\n"))
        .options("/", allow(READING))
        .get("/slow", slow)
        .options("/slow", allow(READING))
        .get("/events", events)
        .options("/events", allow(READING))
        .post("/echo", |_, req, res| res.bytes(req.body()))
        .options("/echo", allow("POST, OPTIONS"))
        .get("/bytes", move |_, req, res| bytes(&filler, req, res))
        .options("/bytes", allow(READING))
}

/// The answer to OPTIONS on a route that has these `methods`.
pub fn allow(methods: &'static str) -> impl Fn(&mut Loop, &Request, Responder) {
    move |_, _, res| res.status(204).header("Allow", methods).end()
}

fn alive(_: &mut Loop, _: &Request, res: Responder) {
    res.text("alive");
}

fn slow(lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    let delay = Duration::from_millis(req.parse_query("ms")?.unwrap_or(DEFAULT_SLOW_MS));
    let signal = res.signal();
    let timer = lp.set_timeout(delay, |_| res.text("slow result\n"));
    // Clearing the timer drops the responder, so a shutdown has nothing to wait for.
    signal.on_abort(move |lp, _| lp.clear_timeout(timer));
    Ok(())
}

fn bytes(filler: &Rc<Vec<u8>>, req: &Request, res: Responder) -> Result<(), HttpError> {
    let count = req.parse_query("n")?;
    let count = count.ok_or_else(|| HttpError::new(400, "n is missing: try /bytes?n=1000"))?;
    res.pipe_pieces(count, iter::repeat(Rc::clone(filler)));
    Ok(())
}

/// Counts from 1, or on from where a reconnecting client had got to.
fn events(lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    let last = sse::last_event_id(req).map_or(Ok(0), str::parse::<u64>);
    let mut count = last.map_err(|_| HttpError::new(400, "Last-Event-ID is not a count"))?;
    let stream = EventStream::open(lp, res, &StreamOptions::default());
    let ended = stream.signal();
    let mut tick = move || {
        count = count.wrapping_add(1);
        if let Ok(event) = Event::new(format!("tick {count}")).with_id(count) {
            // A stream that refuses an event has ended, and its signal clears the timer.
            let _ = stream.send(&event);
        }
    };
    tick();
    let timer = lp.set_interval(EVENT_INTERVAL, move |_, _| tick());
    ended.on_abort(move |lp, _| lp.clear_interval(timer));
    Ok(())
}
