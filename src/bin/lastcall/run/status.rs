//! What the application's exit status means for ours.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use lastcall::{Exit, Signal};

/// A shell reports death by a signal as this plus the signal's number, and so does `npm start`.
const SIGNALLED: i32 = 128;

pub fn as_exit(status: &io::Result<ExitStatus>) -> Exit {
    let code = |status: &ExitStatus| status.code().or(status.signal().map(|it| SIGNALLED + it));
    let code = status.as_ref().ok().and_then(code).and_then(|code| u8::try_from(code).ok());
    code.map_or(Exit::FAILURE, Exit::from)
}

/// To die of the signal that we sent is all that an application with no shutdown code can do.
pub fn after_our(signal: Signal, status: &io::Result<ExitStatus>) -> Exit {
    if is_from(signal, status) { Exit::SUCCESS } else { as_exit(status) }
}

pub fn is_from(signal: Signal, status: &io::Result<ExitStatus>) -> bool {
    i32::from(as_exit(status).code()) == SIGNALLED + signal.number()
}

pub fn describe(status: &io::Result<ExitStatus>) -> String {
    status.as_ref().map_or_else(io::Error::to_string, ExitStatus::to_string)
}
