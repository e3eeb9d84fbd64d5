//! What a server counts once metrics watch it. Counting here costs a request a fraction of what an
//! observer and its completion record would.

use std::cell::Cell;

use crate::proto::{CloseReason, Timeout};

/// The upper bounds of the buckets for times, in nanoseconds.
pub(crate) const TIME_BOUNDS: [u64; 13] =
    in_nanos([1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000]);

pub(crate) struct Tally {
    /// At 0 are the requests that ended with no response.
    pub by_status: [Count; Tally::STATUSES],
    pub durations: Times,
    pub loop_delays: Times,
    pub closes: [Count; CloseReason::ALL.len()],
    pub timeouts: [Count; Timeout::COUNT],
}

impl Tally {
    /// No response has a status above 599.
    pub const STATUSES: usize = 600;

    pub fn new() -> Tally {
        Tally {
            by_status: [const { Count(Cell::new(0)) }; Tally::STATUSES],
            durations: Times::default(),
            loop_delays: Times::default(),
            closes: Default::default(),
            timeouts: Default::default(),
        }
    }

    #[inline(always)]
    pub(super) fn count_request(&self, status: Option<u16>, nanos: u64, loop_delay_nanos: u64) {
        if let Some(count) = self.by_status.get(usize::from(status.unwrap_or(0))) {
            count.add_one();
        }
        self.durations.add(nanos);
        self.loop_delays.add(loop_delay_nanos);
    }
}

#[derive(Default)]
pub(crate) struct Count(Cell<u64>);

impl Count {
    pub fn get(&self) -> u64 {
        self.0.get()
    }

    #[inline(always)]
    pub(super) fn add_one(&self) {
        self.0.set(self.0.get() + 1);
    }
}

#[derive(Default)]
pub(crate) struct Times {
    /// One for each of [`TIME_BOUNDS`], and one for the rest. A time is in the first that it fits.
    pub buckets: [Count; TIME_BOUNDS.len() + 1],
    /// Ten thousand open streams would fill 64 bits in three weeks.
    pub total_nanos: Cell<u128>,
}

impl Times {
    #[inline(always)]
    fn add(&self, nanos: u64) {
        self.total_nanos.set(self.total_nanos.get() + u128::from(nanos));
        // Not a binary search, as most times are in the first buckets.
        let bucket = TIME_BOUNDS.iter().take_while(|&&bound| bound < nanos).count();
        self.buckets[bucket].add_one();
    }
}

const fn in_nanos<const N: usize>(mut millis: [u64; N]) -> [u64; N] {
    let mut index = 0;
    while index < N {
        millis[index] *= 1_000_000;
        index += 1;
    }
    millis
}
