//! The panic hook.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::PanicHookInfo;
use std::thread;

use log::Level;

use super::backlog::Priority;
use super::stderr;
use crate::event_loop::exit::describe_panic;

pub(super) fn log_panic(panic: &PanicHookInfo) {
    let what = describe_panic(panic.payload());
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let thread = thread::current();
    log(&format!("{what} (at {place}, on thread {})", thread.name().unwrap_or("<unnamed>")));

    // Only if `RUST_BACKTRACE` asks for one.
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        backtrace.to_string().lines().for_each(log);
    }
    // With no loop running to catch it, this panic may be the end of the process.
    stderr::flush();
}

fn log(message: &str) {
    stderr::write(super::line(Level::Error, "lastcall::panic", &message), Priority::Normal);
}
