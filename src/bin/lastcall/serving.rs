//! The main server, whether it serves our own routes or an application's, and that of `STATUS_LISTEN`.

use std::io;
use std::rc::Rc;

use lastcall::logging::access_log;
use lastcall::metrics::Metrics;
use lastcall::{Handler, Lifecycle, Limits, Loop, Plan, Server};

use crate::cli::Options;
use crate::redirect::Redirect;
use crate::routes;

/// Returns the main server first. `metrics` are for the other to show.
pub fn listen(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    options: &Options,
    metrics: &Metrics,
    handler: impl Handler,
) -> io::Result<Vec<Server>> {
    // First, as the main server takes all of systemd's sockets that are left.
    let for_status = options.status_listen.as_deref().map(|it| lifecycle.bind(it)).transpose()?;
    let redirect = options.redirects_to_https.then(|| Rc::new(Redirect::new(options)));
    let planner = redirect.clone();
    let handler =
        handler.on_head(move |_, head| planner.as_ref().map_or(Plan::buffer(), |it| it.plan(head)));
    let server = match options.plan_with_headers() {
        Some(plan) => lifecycle.serve(lp, handler.with_plan(plan))?,
        None => lifecycle.serve(lp, handler)?,
    };
    redirect.map_or(Ok(()), |it| it.aim(server.urls(lp)))?;
    if options.logs_requests {
        server.on_complete(lp, access_log);
    }
    let Some(listeners) = for_status else { return Ok(vec![server]) };
    measure(lp, lifecycle, server, metrics);
    let status =
        Server::start(lp, listeners, Limits::default(), routes::status(lifecycle, metrics))?;
    lifecycle.manage(lp, status);
    Ok(vec![server, status])
}

pub fn measure(lp: &Loop, lifecycle: &Lifecycle, server: Server, metrics: &Metrics) {
    metrics.watch_server(lp, server);
    if let Some(shedder) = lifecycle.shedder() {
        metrics.watch_shedder(shedder);
    }
}
