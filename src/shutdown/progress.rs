//! Saying in the log what the process is doing, and what it is still waiting for.

use std::time::Duration;

use super::{Shutdown, Stage};
use crate::event_loop::{ActiveHandle, Handle, Loop};
use crate::http::Server;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// A long wait is reported only once in this many seconds, except at its start and near its end.
const SECONDS_BETWEEN_LATER_REPORTS: u64 = 60;
const SECONDS_AT_EACH_END: u64 = 10;

const MAX_LINES_PER_REPORT: usize = 10;

impl Shutdown {
    pub(super) fn report_progress_regularly(&self, lp: &mut Loop) {
        let (shutdown, mut seconds) = (self.clone(), 0);
        let timer = lp.set_interval(REPORT_INTERVAL, move |lp, _| {
            seconds += 1;
            let from_an_end = shutdown.time_left(lp).as_secs().min(seconds);
            if from_an_end <= SECONDS_AT_EACH_END || seconds % SECONDS_BETWEEN_LATER_REPORTS == 0 {
                shutdown.report_progress(lp);
            }
        });
        lp.set_label(timer, "the progress report");
        lp.unref(timer);
    }

    pub(super) fn report_progress(&self, lp: &mut Loop) {
        // With many connections, the lines take a while to gather.
        if !log::log_enabled!(log::Level::Info) {
            return;
        }
        let awaited = match self.stage() {
            Stage::Draining => {
                lp.active_handles().into_iter().flat_map(|handle| self.work_of(handle)).collect()
            }
            Stage::ClosingResources => self.closing_resource().into_iter().collect(),
            Stage::RunningEmpty => lp.active_handles().into_iter().map(|h| h.label).collect(),
            _ => Vec::new(),
        };
        log_lines("waiting for", awaited.into_iter());
    }

    /// What of `handle` holds back the drain.
    fn work_of(&self, handle: ActiveHandle) -> Vec<String> {
        match handle.is_work {
            true if handle.details.is_empty() => vec![handle.label],
            false if !self.is_our_server(handle.handle) => Vec::new(),
            _ => handle.details,
        }
    }

    /// What keeps the loop alive, apart from the servers that we close.
    pub(super) fn other_handles(&self, lp: &Loop) -> Vec<ActiveHandle> {
        let mut handles = lp.active_handles();
        handles.retain(|active| !self.is_our_server(active.handle));
        handles
    }

    fn is_our_server(&self, handle: Handle) -> bool {
        self.0.servers.borrow().iter().any(|&server| handle == server.into())
    }
}

pub(super) fn log_lines(heading: &str, lines: impl ExactSizeIterator<Item = String>) {
    let unshown = lines.len().saturating_sub(MAX_LINES_PER_REPORT);
    for line in lines.take(MAX_LINES_PER_REPORT) {
        log::info!("{heading}: {line}");
    }
    if unshown > 0 {
        log::info!("{heading}: {unshown} more");
    }
}

pub(super) fn log_listening(lp: &Loop, server: Server) {
    for url in server.urls(lp) {
        log::info!("listening on {url} (pid {})", std::process::id());
    }
}
