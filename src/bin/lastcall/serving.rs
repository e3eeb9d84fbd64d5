//! The main server, whether it serves our own routes or an application's, and that of `STATUS_LISTEN`.

use std::error::Error;
use std::io;
use std::rc::Rc;

use lastcall::logging::access_log;
use lastcall::metrics::Metrics;
use lastcall::{Handler, Lifecycle, Limits, Loop, Plan, Server};

use crate::cli::Options;
use crate::redirect::Redirect;
use crate::routes;

/// The main server, or why there is none.
pub type Started = Result<Server, Box<dyn Error>>;

/// Returns the main server first. `metrics` watch it, if a route shows them.
pub fn listen(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    options: &Options,
    metrics: &Metrics,
    mut handler: Box<dyn Handler>,
) -> io::Result<Vec<Server>> {
    // First, as the main server takes all of systemd's sockets that are left.
    let for_status = options.status_listen.as_deref().map(|it| lifecycle.bind(it)).transpose()?;
    let has_own_routes = options.app.command.is_empty();
    let redirect = options.redirects_to_https.then(Rc::<Redirect>::default);
    if let Some(redirect) = redirect.clone() {
        handler = Box::new(handler.on_head(move |_, head| redirect.plan(head, has_own_routes)));
    }
    if !options.headers.is_empty() {
        // Those of a plan are also on the errors that come before any handler, such as a 413.
        let add = |plan: Plan, (name, value): (String, String)| plan.header(name, value);
        handler =
            Box::new(handler.with_plan(options.headers.iter().cloned().fold(Plan::buffer(), add)));
    }
    let server = lifecycle.serve(lp, handler)?;
    redirect.map_or(Ok(()), |it| it.aim(server.urls(lp)))?;
    if options.logs_requests {
        server.on_complete(lp, access_log);
    }
    if for_status.is_some() || has_own_routes && options.site.is_none() {
        metrics.watch_server(lp, server);
        lifecycle.shedder().inspect(|shedder| metrics.watch_shedder(shedder));
    }
    let Some(listeners) = for_status else { return Ok(vec![server]) };
    let status =
        Server::start(lp, listeners, Limits::default(), routes::status(lifecycle, metrics))?;
    lifecycle.manage(lp, status);
    Ok(vec![server, status])
}
