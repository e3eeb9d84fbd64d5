//! The main server, whether it serves our own routes or an application's.

use std::io;

use lastcall::logging::access_log;
use lastcall::metrics::Metrics;
use lastcall::{Handler, Lifecycle, Loop, Server};

use crate::cli::Options;

pub fn listen(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    options: &Options,
    handler: impl Handler,
) -> io::Result<Server> {
    let server = match options.plan_with_headers() {
        Some(plan) => lifecycle.serve(lp, handler.with_plan(plan))?,
        None => lifecycle.serve(lp, handler)?,
    };
    if options.logs_requests {
        server.on_complete(lp, access_log);
    }
    Ok(server)
}

pub fn measure(lp: &Loop, lifecycle: &Lifecycle, server: Server, metrics: &Metrics) {
    metrics.watch_server(lp, server);
    if let Some(shedder) = lifecycle.shedder() {
        metrics.watch_shedder(shedder);
    }
}
