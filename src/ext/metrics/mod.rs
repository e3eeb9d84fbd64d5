//! Metrics in Prometheus's text format: the server's, and the application's own.
//!
//! It needs the Cargo [feature](crate#features) `metrics`.
//!
//! ```no_run
//! use lastcall::metrics::Metrics;
//! use lastcall::{Exit, Lifecycle, Router};
//!
//! fn main() -> Exit {
//!     Lifecycle::run(|lp, lifecycle| {
//!         let metrics = Metrics::new();
//!         let orders = metrics.counter("orders_total", "Orders taken.", &[("shop", "north")])?;
//!         let routes = Router::new()
//!             .get("/metrics", metrics.handler())
//!             .post("/orders", move |_, _, res| {
//!                 orders.add(1);
//!                 res.status(201).end();
//!             });
//!         let server = lifecycle.serve(lp, routes)?;
//!         metrics.watch_server(lp, server);
//!         Ok(())
//!     })
//! }
//! ```

mod built_in;
mod family;
mod instruments;
mod registry;

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use built_in::BuiltIn;
use family::Kind;
pub use instruments::{Counter, Gauge, Histogram, Measure};
pub use registry::MetricError;
use registry::Registry;

use crate::{Loop, Request, Responder, Server};

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// All that one `/metrics` page shows. Clones are the same set.
///
/// Asking again for a name with the same labels, in any order, gives the same series. That costs a
/// search, so keep the result where the labels are fixed.
#[derive(Clone, Default)]
pub struct Metrics {
    built_in: Rc<BuiltIn>,
    own: Rc<RefCell<Registry>>,
}

impl Metrics {
    /// A set that watches nothing yet.
    pub fn new() -> Metrics {
        Metrics::default()
    }

    /// Counts `server`'s requests, connections and timeouts from now on. The figures of several
    /// servers are added together.
    pub fn watch_server(&self, lp: &Loop, server: Server) {
        self.built_in.watch_server(lp, server);
    }

    /// Adds what `shedder` refuses to `lastcall_sheds_total`. A lifecycle's own is
    /// [`Lifecycle::shedder`](crate::Lifecycle::shedder). It needs the feature `overload`.
    #[cfg(feature = "overload")]
    pub fn watch_shedder(&self, shedder: &crate::overload::Shedder) {
        self.built_in.shedders.borrow_mut().push(shedder.clone());
    }

    /// A number that only grows. By custom its name ends in `_total`.
    ///
    /// # Errors
    /// See [`MetricError`].
    pub fn counter(
        &self,
        name: &str,
        help: &str,
        labels: &[(&str, &str)],
    ) -> Result<Counter, MetricError> {
        self.own.borrow_mut().series(name, help, labels, Kind::Counter).map(Counter)
    }

    /// A number that goes up and down.
    ///
    /// # Errors
    /// See [`MetricError`].
    pub fn gauge(
        &self,
        name: &str,
        help: &str,
        labels: &[(&str, &str)],
    ) -> Result<Gauge, MetricError> {
        self.own.borrow_mut().series(name, help, labels, Kind::Gauge).map(Gauge)
    }

    /// Counts of whole numbers or of durations, in buckets with these upper `bounds`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let metrics = lastcall::metrics::Metrics::new();
    /// let bounds = [5, 50, 500].map(Duration::from_millis);
    /// let queries = metrics.histogram("query_seconds", "Time in the database.", &[], &bounds)?;
    /// queries.observe(Duration::from_millis(12));
    /// # Ok::<(), lastcall::metrics::MetricError>(())
    /// ```
    ///
    /// # Errors
    /// See [`MetricError`].
    pub fn histogram<T: Measure>(
        &self,
        name: &str,
        help: &str,
        labels: &[(&str, &str)],
        bounds: &[T],
    ) -> Result<Histogram<T>, MetricError> {
        let bounds = bounds.iter().map(|bound| bound.amount()).collect();
        let kind = Kind::Histogram { bounds, decimals: T::DECIMALS };
        Ok(Histogram(self.own.borrow_mut().series(name, help, labels, kind)?, PhantomData))
    }

    /// A handler for `/metrics`.
    pub fn handler(&self) -> impl FnMut(&mut Loop, &Request, Responder) + use<> {
        let metrics = self.clone();
        move |lp, _, res| res.header("Content-Type", CONTENT_TYPE).text(metrics.render(lp))
    }

    /// The page as it is now.
    pub fn render(&self, lp: &Loop) -> String {
        let mut page = self.built_in.render(lp);
        page.extend(self.own.borrow().families.iter().map(ToString::to_string));
        page
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics").finish_non_exhaustive()
    }
}
