//! What an application counts with. Clones are the same series.

use std::cell::Cell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

/// Times are kept in nanoseconds and shown in seconds.
pub(super) const DECIMALS_OF_SECONDS: u32 = 9;

/// The figures behind one name and set of labels.
#[derive(Debug)]
pub(super) struct Series {
    /// A counter's or gauge's value, or a histogram's sum. It is wide enough for all three.
    pub total: Cell<i128>,
    bounds: Vec<u64>,
    /// One for each bound, and one for the rest. An amount is in the first that it fits.
    pub counts: Vec<Cell<u64>>,
}

impl Series {
    pub fn new(bounds: &[u64]) -> Series {
        let counts = vec![Cell::new(0); bounds.len() + 1];
        Series { total: Cell::new(0), bounds: bounds.into(), counts }
    }

    pub fn add(&self, amount: i128) {
        self.total.set(self.total.get().saturating_add(amount));
    }

    pub fn observe(&self, amount: u64) {
        self.add(amount.into());
        // Not a binary search, as most times are in the first buckets.
        let count = &self.counts[self.bounds.iter().take_while(|&&bound| bound < amount).count()];
        count.set(count.get() + 1);
    }
}

/// See [`Metrics::counter`](super::Metrics::counter).
#[derive(Clone, Debug)]
pub struct Counter(pub(super) Rc<Series>);

impl Counter {
    /// Counts `amount` more.
    pub fn add(&self, amount: u64) {
        self.0.add(amount.into());
    }
}

/// See [`Metrics::gauge`](super::Metrics::gauge).
#[derive(Clone, Debug)]
pub struct Gauge(pub(super) Rc<Series>);

impl Gauge {
    /// Replaces its value.
    pub fn set(&self, value: i64) {
        self.0.total.set(value.into());
    }

    /// Raises its value, or lowers it if `change` is negative.
    pub fn add(&self, change: i64) {
        self.0.add(change.into());
    }
}

/// See [`Metrics::histogram`](super::Metrics::histogram).
#[derive(Clone, Debug)]
pub struct Histogram<T>(pub(super) Rc<Series>, pub(super) PhantomData<T>);

impl<T: Measure> Histogram<T> {
    /// Counts one `value`.
    pub fn observe(&self, value: T) {
        self.0.observe(value.amount());
    }
}

/// What a [`Histogram`] can count: `u64`, or `Duration`, which is shown in seconds.
pub trait Measure: sealed::Amount {}

impl Measure for u64 {}
impl Measure for Duration {}

mod sealed {
    pub trait Amount: Copy {
        const DECIMALS: u32;

        fn amount(self) -> u64;
    }
}

impl sealed::Amount for u64 {
    const DECIMALS: u32 = 0;

    fn amount(self) -> u64 {
        self
    }
}

impl sealed::Amount for Duration {
    const DECIMALS: u32 = DECIMALS_OF_SECONDS;

    fn amount(self) -> u64 {
        self.as_nanos().try_into().unwrap_or(u64::MAX)
    }
}
