//! What an application counts with. Clones are the same series.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use super::page::DECIMALS_OF_SECONDS;

/// The figures behind one name and set of labels.
#[derive(Debug)]
pub(super) struct Series {
    /// A counter's or gauge's value, or a histogram's sum. It is wide enough for all three.
    pub total: Cell<i128>,
    pub bounds: Vec<u64>,
    /// One for each bound, and one for the rest.
    pub counts: RefCell<Vec<u64>>,
}

impl Series {
    pub fn new(bounds: &[u64]) -> Series {
        Series { total: 0.into(), bounds: bounds.into(), counts: vec![0; bounds.len() + 1].into() }
    }

    fn add(&self, amount: i128) {
        self.total.set(self.total.get().saturating_add(amount));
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
pub struct Histogram<T>(Rc<Series>, PhantomData<T>);

impl<T: Measure> Histogram<T> {
    pub(super) fn new(series: Rc<Series>) -> Histogram<T> {
        Histogram(series, PhantomData)
    }

    /// Counts one `value`.
    pub fn observe(&self, value: T) {
        let (series, amount) = (&self.0, value.amount());
        series.add(amount.into());
        series.counts.borrow_mut()[series.bounds.partition_point(|&bound| bound < amount)] += 1;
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
