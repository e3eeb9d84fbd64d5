//! The `lastcall` command: it serves a folder, or demo routes to watch, load and shut down.

#[cfg(feature = "tls")]
mod any_certificate;
mod cli;
mod faults;
mod greeting;
mod logging;
mod probe;
mod routes;

use std::cell::Cell;
use std::error::Error;
use std::io::{self, Write};
use std::rc::Rc;

use cli::{Command, Options};
use lastcall::logging::access_log;
use lastcall::metrics::Metrics;
use lastcall::{Exit, Handler, Lifecycle, Loop, Server, ShutdownReason};

fn main() -> Exit {
    match cli::parse(std::env::args_os().skip(1)) {
        Ok(Command::Serve(options)) => serve(*options),
        Ok(Command::Probe { target, config }) => match probe::run(&target, &config) {
            Ok(answer) => print(io::stdout(), &answer, Exit::SUCCESS),
            Err(error) => print(io::stderr(), &format!("lastcall probe: {error}"), Exit::FAILURE),
        },
        Ok(Command::Help) => print(io::stdout(), &cli::help(), Exit::SUCCESS),
        Ok(Command::Version) => print(io::stdout(), cli::VERSION, Exit::SUCCESS),
        Err(error) => print(io::stderr(), &format!("lastcall: {error}"), Exit::USAGE),
    }
}

fn serve(options: Options) -> Exit {
    logging::init(&options.log_filter, options.log_format);
    let has_started = Rc::new(Cell::new(false));
    let exit = Lifecycle::run_with(options.config.clone(), |lp, lifecycle| {
        let server = start(lp, lifecycle, &options)?;
        let (lifecycle, has_started) = (lifecycle.clone(), has_started.clone());
        // The lifecycle's last checks are an immediate too, and come before this one.
        lp.set_immediate(move |lp| {
            has_started.set(lifecycle.shutdown_reason() != Some(ShutdownReason::FailedStart));
            match lifecycle.shutdown_reason() {
                None => greeting::log(&options, server.urls(lp)),
                Some(ShutdownReason::FailedStart) => logging::hide_progress(),
                Some(_) => {}
            }
        });
        Ok(())
    });
    // A failed start ends with the line that says what failed.
    if has_started.get() {
        log::info!("exit code {}", exit.code());
    }
    log::logger().flush();
    exit
}

fn start(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    options: &Options,
) -> Result<Server, Box<dyn Error>> {
    lifecycle.enable_hot_restart(lp)?;
    lifecycle.enable_tls(lp)?;
    lifecycle.enable_proxies()?;
    let metrics = Metrics::new();
    let routes = routes::all(lifecycle, &metrics, options.site.clone().map(|site| site.files));
    let routes = if options.faults { faults::mount(routes) } else { routes };
    let server = match options.plan_with_headers() {
        Some(plan) => lifecycle.serve(lp, routes.with_plan(plan))?,
        None => lifecycle.serve(lp, routes)?,
    };
    metrics.watch_server(lp, server);
    if let Some(shedder) = lifecycle.shedder() {
        metrics.watch_shedder(shedder);
    }
    if options.logs_requests {
        server.on_complete(lp, access_log);
    }
    Ok(server)
}

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
fn print(mut to: impl Write, text: &str, exit: Exit) -> Exit {
    let _ = writeln!(to, "{}", text.trim_end());
    exit
}
