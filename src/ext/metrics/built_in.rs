//! The `lastcall_` metrics.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::family::{Family, Kind, add_label};
use super::instruments::DECIMALS_OF_SECONDS;
use crate::probe::{Detail, Event};
use crate::proto::{CloseReason, State, Timeout};
use crate::{Completion, Handle, Loop, Probe, Server};

/// The upper bounds of the buckets for times.
const TIME_BOUNDS_MS: [u64; 13] =
    [1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000];

/// A status has three digits.
const STATUSES: usize = 1000;

const STATES: [(State, &str); 12] = [
    (State::New, "new"),
    (State::Handshaking, "new"),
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

/// What is counted as it happens, of all the servers together.
pub(super) struct BuiltIn {
    servers: RefCell<Vec<Server>>,
    #[cfg(feature = "overload")]
    pub shedders: RefCell<Vec<crate::overload::Shedder>>,
    /// At 0 are the requests that ended with no response.
    by_status: Vec<Cell<u64>>,
    durations: Family,
    loop_delays: Family,
    closes: Vec<(&'static str, Cell<u64>)>,
    timeouts: Vec<(&'static str, Cell<u64>)>,
}

impl Default for BuiltIn {
    fn default() -> BuiltIn {
        BuiltIn {
            servers: RefCell::default(),
            #[cfg(feature = "overload")]
            shedders: RefCell::default(),
            by_status: vec![Cell::new(0); STATUSES],
            durations: times(
                "lastcall_request_duration_seconds",
                "From the end of a request's head until its response is queued whole.",
            ),
            loop_delays: times(
                "lastcall_loop_delay_seconds",
                "How late the loop was running as each request ended.",
            ),
            closes: CloseReason::ALL.iter().map(|it| (it.name(), Cell::new(0))).collect(),
            timeouts: TIMEOUTS.iter().map(|it| (it.name(), Cell::new(0))).collect(),
        }
    }
}

impl BuiltIn {
    pub fn watch_server(self: &Rc<Self>, lp: &Loop, server: Server) {
        if !self.servers.borrow().contains(&server) {
            self.servers.borrow_mut().push(server);
            let built_in = self.clone();
            lp.add_probe(Detail::Milestones, Rc::new(ServerProbe(server, self.clone())));
            server.observe(lp, move |lp, request| built_in.count_request(lp, request));
        }
    }

    fn count_request(&self, lp: &Loop, request: &Completion) {
        let count = self.by_status.get(usize::from(request.status.unwrap_or(0)));
        count.inspect(|count| count.set(count.get() + 1));
        self.durations.series[0].1.observe(request.duration.as_nanos() as u64);
        // `Loop::delay` would read the clock again.
        let delay = lp.clock.cached().nanos_since(lp.poller.waiting_since());
        self.loop_delays.series[0].1.observe(delay);
    }

    pub fn render(&self, lp: &Loop) -> String {
        let mut page = format!("{}{}{}", self.requests(), self.durations, self.connections(lp));
        let help = "Connections that have closed, by reason.";
        page += &counters("lastcall_connections_closed_total", help, "reason", &self.closes);
        let help = "Timeouts that have fired.";
        page += &counters("lastcall_timeouts_total", help, "timeout", &self.timeouts);
        #[cfg(feature = "overload")]
        {
            let help = "Requests refused because the loop ran late.";
            let count = self.shedders.borrow().iter().map(|it| it.refused()).sum();
            page += &counters("lastcall_sheds_total", help, "", &[("", Cell::new(count))]);
        }
        page += &self.loop_delays.to_string();
        #[cfg(feature = "logging")]
        {
            let help = "Log lines lost because stderr was full or failing.";
            let count = Cell::new(crate::logging::dropped_lines());
            page += &counters("lastcall_log_lines_dropped_total", help, "", &[("", count)]);
        }
        page
    }

    fn requests(&self) -> Family {
        let help = "Requests that have ended, by the status of their response.";
        let mut family = Family::new("lastcall_requests_total", help, Kind::Counter);
        for (status, count) in self.by_status.iter().enumerate() {
            // A rate misses the first error unless the series was there before it.
            if count.get() > 0 || matches!(status, 200 | 500 | 503 | 504) {
                let status = if status == 0 { "none".into() } else { status.to_string() };
                family.series(add_label("", "status", &status)).add(count.get().into());
            }
        }
        family
    }

    fn connections(&self, lp: &Loop) -> Family {
        let help = "Open connections, by state.";
        let mut family = Family::new("lastcall_connections", help, Kind::Gauge);
        for &(state, name) in &STATES {
            let series = family.series(add_label("", "state", name));
            for server in &*self.servers.borrow() {
                series.add(server.connections_in(lp, state) as i128);
            }
        }
        family
    }
}

/// A histogram with one series.
fn times(name: &str, help: &str) -> Family {
    let bounds = TIME_BOUNDS_MS.map(|ms| ms * 1_000_000).into();
    let kind = Kind::Histogram { bounds, decimals: DECIMALS_OF_SECONDS };
    let mut family = Family::new(name, help, kind);
    family.series(String::new());
    family
}

/// `counts` are by the value of `label`.
fn counters(name: &str, help: &str, label: &str, counts: &[(&str, Cell<u64>)]) -> String {
    let mut family = Family::new(name, help, Kind::Counter);
    for (value, count) in counts {
        family.series(add_label("", label, value)).add(count.get().into());
    }
    family.to_string()
}

struct ServerProbe(Server, Rc<BuiltIn>);

impl Probe for ServerProbe {
    fn on_event(&self, _: &Loop, event: &Event) {
        let (ours, built_in) = (Handle::from(self.0).key(), &self.1);
        let (counts, name) = match *event {
            Event::ConnectionClosed { server, reason } if server == ours => {
                (&built_in.closes, reason)
            }
            Event::TimedOut { server, timeout } if server == ours => (&built_in.timeouts, timeout),
            _ => return,
        };
        counts.iter().find(|it| it.0 == name).inspect(|(_, count)| count.set(count.get() + 1));
    }
}
