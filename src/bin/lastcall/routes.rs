//! The probes, and routes that show each kind of work in flight.

use std::cell::LazyCell;
use std::iter;
use std::rc::Rc;
use std::time::Duration;

use lastcall::metrics::Metrics;
use lastcall::{HttpError, Lifecycle, Loop, Request, Responder, Router};

const DEFAULT_SLOW_MS: u64 = 1500;
const FILLER_BYTES: usize = 256 * 1024;

pub fn all(lifecycle: &Lifecycle, metrics: &Metrics) -> Router {
    let filler = LazyCell::new(|| Rc::new(vec![b'x'; FILLER_BYTES]));
    Router::new()
        .get("/", |_, _, res| res.text("ok\n"))
        .get("/readyz", lifecycle.readiness())
        .get("/livez", |_, _, res| res.text("alive"))
        .get("/metrics", metrics.handler())
        .get("/slow", slow)
        .post("/echo", |_, req, res| res.bytes(req.body()))
        .get("/bytes", move |_, req, res| bytes(&filler, req, res))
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
