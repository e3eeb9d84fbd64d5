//! The `lastcall` command: a small server to watch, load and shut down.

#[cfg(feature = "tls")]
mod any_certificate;
mod cli;
mod faults;
mod logging;
mod probe;
mod routes;

use std::io::{self, Write};

use cli::{Command, Options};
use lastcall::logging::access_log;
use lastcall::metrics::Metrics;
use lastcall::{Exit, Lifecycle};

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
    let exit = Lifecycle::run_with(options.config, |lp, lifecycle| {
        lifecycle.enable_hot_restart(lp)?;
        lifecycle.enable_tls(lp)?;
        lifecycle.enable_proxies()?;
        let metrics = Metrics::new();
        let routes = routes::all(lifecycle, &metrics, options.root);
        let routes = if options.faults { faults::mount(routes) } else { routes };
        let server = lifecycle.serve(lp, routes)?;
        metrics.watch_server(lp, server);
        if let Some(shedder) = lifecycle.shedder() {
            metrics.watch_shedder(shedder);
        }
        if options.logs_requests {
            server.on_complete(lp, access_log);
        }
        Ok(())
    });
    log::info!("exit code {}", exit.code());
    log::logger().flush();
    exit
}

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
fn print(mut to: impl Write, text: &str, exit: Exit) -> Exit {
    let _ = writeln!(to, "{}", text.trim_end());
    exit
}
