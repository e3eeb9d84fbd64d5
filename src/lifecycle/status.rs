//! The answer to SIGUSR1: what keeps the loop alive, and what is in flight.

use std::process;

use super::Lifecycle;
use crate::event_loop::{ActiveHandle, Loop};

/// With thousands of requests in flight, a line for each would crowd out the rest of the log.
const MAX_HANDLES: usize = 100;
const MAX_DETAILS_PER_HANDLE: usize = 100;

pub(super) fn log(lifecycle: &Lifecycle, lp: &mut Loop) {
    if !log::log_enabled!(log::Level::Info) {
        return;
    }
    let state = match lifecycle.shutdown_reason() {
        Some(reason) => format!("shutting down ({reason})"),
        None if lifecycle.is_ready() => "ready".into(),
        None => "not ready".into(),
    };
    let handles = lp.active_handles();
    let (pid, count) = (process::id(), handles.len());
    log::info!("SIGUSR1: pid {pid} is {state}; handles that keep the loop alive: {count}");
    // The busy ones first, so that a crowd of timers cannot hide a server and its requests.
    let (busy, plain): (Vec<_>, Vec<_>) = handles.iter().partition(|it| !it.details.is_empty());
    busy.into_iter().chain(plain).take(MAX_HANDLES).for_each(log_handle);
    log_rest("alive", count, MAX_HANDLES);
}

fn log_handle(ActiveHandle { label, details, .. }: &ActiveHandle) {
    log::info!("alive: {label}");
    for detail in details.iter().take(MAX_DETAILS_PER_HANDLE) {
        log::info!("in flight: {detail}");
    }
    log_rest("in flight", details.len(), MAX_DETAILS_PER_HANDLE);
}

fn log_rest(heading: &str, count: usize, shown: usize) {
    if count > shown {
        log::info!("{heading}: {} more", count - shown);
    }
}
