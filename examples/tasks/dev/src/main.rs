//! `tasks-dev PROGRAM [ARGS]` runs a program with `DATABASE_URL` and `REDIS_URL` set. It starts a
//! private server for each that is not set already, and stops it once the program has ended.

use std::env;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use process_rig::Signal;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tasks_dev::{Result, Server};

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        say(&error.to_string());
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    // First, so that no signal can end this process and leave a server behind.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD])?;
    let mut args = env::args_os().skip(1);
    let mut command = Command::new(args.next().ok_or("usage: tasks-dev PROGRAM [ARGS]")?);
    command.args(args);

    let _postgres = provide(&mut command, "DATABASE_URL", tasks_dev::postgres)?;
    let _redis = provide(&mut command, "REDIS_URL", tasks_dev::redis)?;
    if signals.pending().any(|signal| signal != SIGCHLD) {
        return Ok(ExitCode::SUCCESS);
    }
    let status = supervise(&mut command, &mut signals)?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

fn provide(
    command: &mut Command,
    variable: &str,
    start: fn() -> Result<Server>,
) -> Result<Option<Server>> {
    if env::var_os(variable).is_some_and(|url| !url.is_empty()) {
        return Ok(None);
    }
    let server = start()?;
    say(&format!("started a private server for this run: {variable}={}", server.url()));
    command.env(variable, server.url());
    Ok(Some(server))
}

/// Passes signals on until the program ends. The service takes a doubled Ctrl-C as one.
fn supervise(command: &mut Command, signals: &mut Signals) -> Result<ExitStatus> {
    let mut program = command
        .spawn()
        .map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?;
    loop {
        if let Some(status) = program.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD) {
            let signal = if signal == SIGINT { Signal::INT } else { Signal::TERM };
            signal.send_to(program.id())?;
        }
    }
}

/// Unlike `eprintln!`, this does not panic when the terminal has gone.
fn say(text: &str) {
    let _ = writeln!(io::stderr(), "tasks-dev: {text}");
}
