//! The `lastcall_` metrics.

use std::rc::Rc;

use super::page::{DECIMALS_OF_SECONDS, Kind, Page, Scale, add_label};
use super::tally::{STATUSES, TIME_BOUNDS_MS, Tally, Times};
use crate::probe::Detail;
use crate::proto::{CloseReason, State, Timeout};
use crate::{Loop, Server};

const STATES: [(State, &str); 11] = [
    (State::New, "new"),
    (State::Head, "head"),
    (State::Body, "body"),
    (State::Handling, "handling"),
    (State::Responding, "responding"),
    (State::Streaming, "streaming"),
    (State::Sending, "sending"),
    (State::Idle, "idle"),
    (State::Delivering, "delivering"),
    (State::Closing, "closing"),
    (State::Lingering, "lingering"),
];

/// Those that have a setting. The others are ordinary steps of closing.
const TIMEOUTS: [Timeout; 5] =
    [Timeout::Headers, Timeout::Request, Timeout::Handler, Timeout::Write, Timeout::KeepAlive];

#[derive(Default)]
pub(super) struct BuiltIn {
    /// A tally outlives its server, since a counter must never fall.
    tallies: Vec<Rc<Tally>>,
    #[cfg(feature = "overload")]
    pub shedders: Vec<crate::overload::Shedder>,
}

impl BuiltIn {
    pub fn watch_server(&mut self, lp: &Loop, server: Server) {
        if self.tallies.iter().all(|tally| tally.server != server) {
            let tally = Rc::new(Tally::new(server));
            self.tallies.push(tally.clone());
            lp.add_probe(Detail::Milestones, tally.clone());
            server.observe(lp, move |lp, request| tally.count_request(lp, request));
        }
    }

    pub fn write(&self, lp: &Loop, page: &mut Page) {
        self.write_requests(page);
        self.write_connections(lp, page);

        #[cfg(feature = "overload")]
        {
            let help = "Requests refused because the loop ran late.";
            page.begin_family("lastcall_sheds_total", &Kind::Counter, help);
            page.sample("", &self.shedders.iter().map(|it| it.refused()).sum::<u64>());
        }
        let help = "How late the loop was running as each request ended.";
        self.write_times(page, "lastcall_loop_delay_seconds", help, |tally| &tally.loop_delays);

        #[cfg(feature = "logging")]
        {
            let help = "Log lines lost because stderr was full or failing.";
            page.begin_family("lastcall_log_lines_dropped_total", &Kind::Counter, help);
            page.sample("", &crate::logging::dropped_lines());
        }
    }

    fn write_requests(&self, page: &mut Page) {
        let help = "Requests that have ended, by the status of their response.";
        page.begin_family("lastcall_requests_total", &Kind::Counter, help);
        for status in 0..STATUSES {
            let count = self.total(|tally| tally.by_status[status].get());
            // A rate misses the first error unless the series was there before it.
            if count > 0 || matches!(status, 200 | 500 | 503 | 504) {
                let status = if status == 0 { "none".into() } else { status.to_string() };
                page.sample(&label("status", &status), &count);
            }
        }
        let help = "From the end of a request's head until its response is queued whole.";
        self.write_times(page, "lastcall_request_duration_seconds", help, |tally| &tally.durations);
    }

    fn write_connections(&self, lp: &Loop, page: &mut Page) {
        page.begin_family("lastcall_connections", &Kind::Gauge, "Open connections, by state.");
        for (state, name) in &STATES {
            let count = |state| self.total(|tally| tally.server.connections_in(lp, state) as u64);
            let handshaking = if *state == State::New { count(State::Handshaking) } else { 0 };
            page.sample(&label("state", name), &(count(*state) + handshaking));
        }
        let help = "Connections that have closed, by reason.";
        page.begin_family("lastcall_connections_closed_total", &Kind::Counter, help);
        for reason in CloseReason::ALL {
            let count = self.total(|tally| tally.closes.get(reason.name()));
            page.sample(&label("reason", reason.name()), &count);
        }
        page.begin_family("lastcall_timeouts_total", &Kind::Counter, "Timeouts that have fired.");
        for name in TIMEOUTS.map(Timeout::name) {
            let count = self.total(|tally| tally.timeouts.get(name));
            page.sample(&label("timeout", name), &count);
        }
    }

    fn write_times(&self, page: &mut Page, name: &str, help: &str, times: fn(&Tally) -> &Times) {
        let scale = Scale {
            bounds: TIME_BOUNDS_MS.map(|ms| ms * 1_000_000).into(),
            decimals: DECIMALS_OF_SECONDS,
        };
        page.begin_family(name, &Kind::Histogram(scale.clone()), help);
        let in_bucket = |bucket: usize| self.total(|tally| times(tally).buckets[bucket].get());
        let counts: Vec<u64> = (0..=TIME_BOUNDS_MS.len()).map(in_bucket).collect();
        let sum = self.tallies.iter().map(|tally| times(tally).total_nanos.get()).sum();
        page.histogram("", &scale, &counts, sum);
    }

    fn total(&self, count: impl Fn(&Tally) -> u64) -> u64 {
        self.tallies.iter().map(|tally| count(tally)).sum()
    }
}

fn label(name: &str, value: &str) -> String {
    add_label(String::new(), name, value)
}
