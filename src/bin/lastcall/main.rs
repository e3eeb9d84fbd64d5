//! The `lastcall` command: it serves a folder or demo routes, or stands in front of another server.

#[cfg(feature = "tls")]
mod any_certificate;
mod cli;
mod control;
mod faults;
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

use cli::{Action, Arguments, Options};
use lastcall::metrics::Metrics;
use lastcall::{Exit, Lifecycle, Loop, ShutdownReason};
use serving::Started;

const VERSION: &str = concat!("lastcall ", env!("CARGO_PKG_VERSION"));

fn main() -> Exit {
    obey().unwrap_or_else(|error| print(io::stderr(), &format!("lastcall: {error}"), Exit::USAGE))
}

/// An error means that the command line or a setting is bad.
fn obey() -> Result<Exit, Box<dyn Error>> {
    let arguments = Arguments::read(&Vec::from_iter(std::env::args_os().skip(1)))?;
    Ok(match arguments.action {
        Action::Serve => serve(Options::for_serving(&arguments)?.into(), start),
        Action::Run => serve(Options::for_run(&arguments)?.into(), run::start),
        Action::Probe => match probe::run(&Options::for_probe(&arguments)?, arguments.operand) {
            Ok(answer) => print(io::stdout(), &answer, Exit::SUCCESS),
            Err(error) => print(io::stderr(), &format!("lastcall probe: {error}"), Exit::FAILURE),
        },
        Action::Ask(question) => match control::ask(&Options::for_asking(&arguments)?, question) {
            Ok(()) => Exit::SUCCESS,
            Err(error) => print(io::stderr(), &format!("lastcall: {error}"), Exit::FAILURE),
        },
        Action::Help => print(io::stdout(), &cli::help(), Exit::SUCCESS),
        Action::Version => print(io::stdout(), VERSION, Exit::SUCCESS),
    })
}

fn serve(options: Rc<Options>, start: fn(&mut Loop, &Lifecycle, &Rc<Options>) -> Started) -> Exit {
    logging::init(options.log_filter.as_deref().unwrap_or("info"), options.log_format);
    let has_started = Rc::new(Cell::new(false));
    let exit = Lifecycle::run_with(options.config.clone(), |lp, lifecycle| {
        let server = start(lp, lifecycle, &options)?;
        let (lifecycle, has_started) = (lifecycle.clone(), has_started.clone());
        // The lifecycle's last checks are an immediate too, and come before this one.
        lp.set_immediate(move |lp| {
            has_started.set(lifecycle.shutdown_reason() != Some(ShutdownReason::FailedStart));
            match lifecycle.shutdown_reason() {
                None => cli::greet(&options, server.urls(lp)),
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

fn start(lp: &mut Loop, lifecycle: &Lifecycle, options: &Rc<Options>) -> Started {
    lifecycle.enable_hot_restart(lp)?;
    let metrics = Metrics::new();
    let routes = match &options.site {
        Some(site) => {
            routes::folder(lifecycle, options.file_settings.apply(site.files.clone(), ""))
        }
        None => routes::demos(lifecycle, &metrics),
    };
    let routes = if options.faults { faults::mount(routes) } else { routes };
    Ok(serving::listen(lp, lifecycle, options, &metrics, Box::new(routes))?[0])
}

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
fn print(mut to: impl Write, text: &str, exit: Exit) -> Exit {
    let _ = writeln!(to, "{}", text.trim_end());
    exit
}
