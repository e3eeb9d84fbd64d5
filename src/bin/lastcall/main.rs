//! The `lastcall` command: it serves a folder or demo routes, or stands in front of another server.

#[cfg(feature = "tls")]
mod any_certificate;
mod cli;
mod control;
mod faults;
mod greeting;
mod logging;
mod probe;
mod redirect;
mod routes;
mod run;
mod serving;

use std::cell::Cell;
use std::error::Error;
use std::io::{self, Write};
use std::rc::Rc;

use cli::{Command, Options};
use lastcall::metrics::Metrics;
use lastcall::{Exit, Lifecycle, Loop, Server, ShutdownReason};

fn main() -> Exit {
    match cli::parse(std::env::args_os().skip(1)) {
        Ok(Command::Serve(options)) => serve(*options, start),
        Ok(Command::Run(options)) => serve(*options, run::start),
        Ok(Command::Probe { target, config }) => match probe::run(&target, &config) {
            Ok(answer) => print(io::stdout(), &answer, Exit::SUCCESS),
            Err(error) => print(io::stderr(), &format!("lastcall probe: {error}"), Exit::FAILURE),
        },
        Ok(Command::Ask { target, question }) => match control::ask(&target, question) {
            Ok(()) => Exit::SUCCESS,
            Err(error) => print(io::stderr(), &format!("lastcall: {error}"), Exit::FAILURE),
        },
        Ok(Command::Help) => print(io::stdout(), &cli::help(), Exit::SUCCESS),
        Ok(Command::Version) => print(io::stdout(), cli::VERSION, Exit::SUCCESS),
        Err(error) => print(io::stderr(), &format!("lastcall: {error}"), Exit::USAGE),
    }
}

type Started = Result<Server, Box<dyn Error>>;

fn serve(options: Options, start: fn(&mut Loop, &Lifecycle, &Options) -> Started) -> Exit {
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

fn start(lp: &mut Loop, lifecycle: &Lifecycle, options: &Options) -> Started {
    lifecycle.enable_hot_restart(lp)?;
    let metrics = Metrics::new();
    let routes = match &options.site {
        Some(site) => routes::folder(lifecycle, site.files.clone()),
        None => routes::demos(lifecycle, &metrics),
    };
    let routes = if options.faults { faults::mount(routes) } else { routes };
    let server = serving::listen(lp, lifecycle, options, &Metrics::new(), routes)?[0];
    if options.site.is_none() {
        serving::measure(lp, lifecycle, server, &metrics);
    }
    Ok(server)
}

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
fn print(mut to: impl Write, text: &str, exit: Exit) -> Exit {
    let _ = writeln!(to, "{}", text.trim_end());
    exit
}
