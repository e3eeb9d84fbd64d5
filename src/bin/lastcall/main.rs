//! The `lastcall` command: a small server to watch, load and shut down.

mod cli;
mod faults;
mod logging;
mod routes;

use std::io::{self, Write};

use cli::{Command, Options};
use lastcall::{Exit, Lifecycle};

fn main() -> Exit {
    match cli::parse(std::env::args_os().skip(1)) {
        Ok(Command::Serve(options)) => serve(*options),
        Ok(Command::Help) => print(io::stdout(), &cli::help(), Exit::SUCCESS),
        Ok(Command::Version) => print(io::stdout(), cli::VERSION, Exit::SUCCESS),
        Err(error) => print(io::stderr(), &format!("lastcall: {error}"), Exit::USAGE),
    }
}

fn serve(options: Options) -> Exit {
    logging::init(&options.log_filter);
    let exit = Lifecycle::run_with(options.config, |lp, lifecycle| {
        let routes = routes::all(lifecycle);
        lifecycle.serve(lp, if options.faults { faults::mount(routes) } else { routes })?;
        Ok(())
    });
    log::info!("exit code {}", exit.code());
    exit
}

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
fn print(mut to: impl Write, text: &str, exit: Exit) -> Exit {
    let _ = writeln!(to, "{}", text.trim_end());
    exit
}
