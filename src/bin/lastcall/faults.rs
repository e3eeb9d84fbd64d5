//! Routes that go wrong on purpose, to show what the process does about it.

use std::thread;
use std::time::Duration;

use lastcall::{HttpError, Loop, Request, Responder, Router};

use crate::routes::{READING, allow};

pub fn mount(routes: Router) -> Router {
    log::warn!("FAULTS is on: any client can stop this process with /panic or /block");
    routes
        .get("/panic", panic)
        .options("/panic", allow(READING))
        .get("/block", block)
        .options("/block", allow(READING))
}

fn panic(_: &mut Loop, _: &Request, _: Responder) {
    panic!("/panic was requested");
}

/// What a handler must never do: while it sleeps, so does every request, timer and signal.
fn block(_: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    let millis = req.parse_query("ms")?;
    let millis = millis.ok_or_else(|| HttpError::new(400, "ms is missing: try /block?ms=1000"))?;
    thread::sleep(Duration::from_millis(millis));
    res.text("unblocked\n");
    Ok(())
}
