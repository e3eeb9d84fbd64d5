//! What is counted of one server, from its completion records and its probe's events.

use std::cell::{Cell, RefCell};

use crate::event_loop::Probe;
use crate::probe::Event;
use crate::{Completion, Handle, Loop, Server};

/// The upper bounds of the buckets for times.
pub(super) const TIME_BOUNDS_MS: [u64; 13] =
    [1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000];

/// A status has three digits.
pub(super) const STATUSES: usize = 1000;

pub(super) struct Tally {
    pub server: Server,
    /// At 0 are the requests that ended with no response.
    pub by_status: [Cell<u64>; STATUSES],
    pub durations: Times,
    pub loop_delays: Times,
    pub closes: NamedCounts,
    pub timeouts: NamedCounts,
}

impl Tally {
    pub fn new(server: Server) -> Tally {
        let (durations, loop_delays, closes, timeouts) = Default::default();
        let by_status = [const { Cell::new(0) }; STATUSES];
        Tally { server, by_status, durations, loop_delays, closes, timeouts }
    }

    pub fn count_request(&self, lp: &Loop, request: &Completion) {
        self.by_status
            .get(usize::from(request.status.unwrap_or(0)))
            .inspect(|count| add_one(count));
        self.durations.add(request.duration.as_nanos() as u64);
        // `Loop::delay` would read the clock again.
        self.loop_delays.add(lp.clock.cached().nanos_since(lp.poller.waiting_since()));
    }
}

impl Probe for Tally {
    fn on_event(&self, _: &Loop, event: &Event) {
        let ours = Handle::from(self.server).key();
        match *event {
            Event::ConnectionClosed { server, reason } if server == ours => self.closes.add(reason),
            Event::TimedOut { server, timeout } if server == ours => self.timeouts.add(timeout),
            _ => {}
        }
    }
}

#[derive(Default)]
pub(super) struct NamedCounts(RefCell<Vec<(&'static str, u64)>>);

impl NamedCounts {
    pub fn get(&self, name: &str) -> u64 {
        self.0.borrow().iter().find(|(known, _)| *known == name).map_or(0, |&(_, count)| count)
    }

    fn add(&self, name: &'static str) {
        let mut counts = self.0.borrow_mut();
        match counts.iter_mut().find(|(known, _)| *known == name) {
            Some((_, count)) => *count += 1,
            None => counts.push((name, 1)),
        }
    }
}

#[derive(Default)]
pub(super) struct Times {
    /// One for each bound, and one for the rest. A time is in the first that it fits.
    pub buckets: [Cell<u64>; TIME_BOUNDS_MS.len() + 1],
    /// Ten thousand open streams would fill 64 bits in three weeks.
    pub total_nanos: Cell<u128>,
}

impl Times {
    fn add(&self, nanos: u64) {
        self.total_nanos.set(self.total_nanos.get() + u128::from(nanos));
        // Not a binary search, as most times are in the first buckets.
        let bucket = TIME_BOUNDS_MS.iter().take_while(|&&ms| ms * 1_000_000 < nanos).count();
        add_one(&self.buckets[bucket]);
    }
}

fn add_one(count: &Cell<u64>) {
    count.set(count.get() + 1);
}
