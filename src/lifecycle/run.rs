//! A whole `main` in one call.

use std::error::Error;
use std::io::{self, Write};

use super::{Config, Lifecycle};
use crate::{ConfigError, Exit, Loop, ShutdownReason};

type Start<'a> = dyn FnOnce(&mut Loop, &Lifecycle) -> Result<(), Box<dyn Error>> + 'a;

impl Lifecycle {
    /// Makes a loop and a lifecycle with [`Config::from_env`], calls `start`, and runs the loop.
    ///
    /// Whatever fails is logged, or printed if there is no logger. The resources registered by
    /// then are closed, and the exit code is 2 for a [`ConfigError`] and 1 for any other error.
    /// A panic in `start` is a [fatal error](Loop::fatal), so it closes them too.
    ///
    /// ```no_run
    /// use lastcall::{Exit, Lifecycle, Router};
    ///
    /// fn main() -> Exit {
    ///     Lifecycle::run(|lp, lifecycle| {
    ///         let motd = std::fs::read_to_string("/etc/motd")?;
    ///         lifecycle.serve(lp, Router::new().get("/", move |_, _, res| res.text(&motd)))?;
    ///         Ok(())
    ///     })
    /// }
    /// ```
    pub fn run(start: impl FnOnce(&mut Loop, &Lifecycle) -> Result<(), Box<dyn Error>>) -> Exit {
        match Config::from_env() {
            Ok(config) => Lifecycle::run_with(config, start),
            Err(error) => failed(&error),
        }
    }

    /// Like [`run`](Self::run), with a configuration of your own.
    pub fn run_with(
        config: Config,
        start: impl FnOnce(&mut Loop, &Lifecycle) -> Result<(), Box<dyn Error>>,
    ) -> Exit {
        run_boxed(config, Box::new(start)).unwrap_or_else(|error| failed(&error))
    }
}

fn run_boxed(config: Config, start: Box<Start>) -> io::Result<Exit> {
    let mut lp = Loop::new()?;
    let lifecycle = Lifecycle::new(&mut lp, config)?;
    match lp.protect(|lp| start(lp, &lifecycle)) {
        Some(Ok(())) => {}
        // At once, or the first turn would announce a half-started process as ready.
        None => lifecycle.fail_fast(&mut lp),
        Some(Err(error)) => {
            // `serve` has seen to its own failure.
            if lifecycle.shutdown_reason() != Some(ShutdownReason::FailedStart) {
                lifecycle.abandon_start(&mut lp, &error);
            }
            return Ok(give_up(&*error));
        }
    }
    lp.run()
}

fn failed(error: &(dyn Error + 'static)) -> Exit {
    log::error!("{error}");
    give_up(error)
}

/// Prints the error, if there is no logger to have done that, and picks its exit code.
fn give_up(error: &(dyn Error + 'static)) -> Exit {
    if !log::log_enabled!(log::Level::Error) {
        // With stderr closed too, the exit code is all that we can give.
        let _ = writeln!(io::stderr(), "error: {error}");
    }
    let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
    if error.is::<ConfigError>() || wrapped.is_some_and(|it| it.is::<ConfigError>()) {
        Exit::USAGE
    } else {
        Exit::FAILURE
    }
}
