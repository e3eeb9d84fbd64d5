//! The server behind a proxy, and the count of what still uses it.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::ProxyLimits;
use super::failures::Failures;
use crate::client::{Call, ClientError, ClientLimits, Endpoint};
use crate::wait::Latch;
use crate::{AbortController, AbortReason, Loop};

pub(super) struct Upstream {
    pub endpoint: Endpoint,
    pub limits: ProxyLimits,
    pub failures: Failures,
    /// Each [`Lease`] has one of them, and the rest are listed in `vacant`.
    pub places: RefCell<Vec<Place>>,
    vacant: RefCell<Vec<usize>>,
    pub is_given_up: Cell<bool>,
    /// Made at its first use, as it needs a loop.
    closing: OnceCell<AbortController>,
    /// While somebody waits for the last lease to end.
    closed: Cell<Option<Latch>>,
}

#[derive(Default)]
pub(super) struct Place {
    /// Once it has begun.
    pub call: Option<Call>,
    /// Once it is connected.
    began: Option<Instant>,
    streams_body: bool,
}

impl Place {
    pub fn waiting_for_client_since(&self) -> Option<Instant> {
        let call = self.call.as_ref()?;
        let awaits_body =
            self.streams_body && !call.request().is_closed() && call.unsent_bytes() == 0;
        let is_held_up = !call.response().is_flowing() && !call.response().has_ended();
        self.began.filter(|_| awaits_body || is_held_up)
    }
}

impl Upstream {
    pub fn new(url: &str, limits: ProxyLimits) -> Result<Upstream, ClientError> {
        let calls = ClientLimits::default().with(|calls| {
            calls.connect_timeout = limits.connect_timeout;
            calls.idle_timeout = limits.idle_timeout;
            calls.unrepeatable_idle_timeout = limits.unrepeatable_idle_timeout;
            calls.max_idle_per_host = limits.max_idle;
            calls.max_head_bytes = limits.max_head_bytes;
            // The silence timeout stands in for both.
            (calls.response_timeout, calls.total_timeout) = (Duration::MAX, Duration::MAX);
            // Each call has a client's connection, and the server limits those.
            calls.max_calls_per_host = usize::MAX;
        });
        let endpoint = Endpoint::new(url, calls)?;
        let (failures, places, vacant, is_given_up, closing, closed) = Default::default();
        Ok(Upstream { endpoint, limits, failures, places, vacant, is_given_up, closing, closed })
    }

    pub fn lease(self: &Rc<Self>) -> Lease {
        let mut places = self.places.borrow_mut();
        let place = self.vacant.borrow_mut().pop().unwrap_or(places.len());
        if place == places.len() {
            places.push(Place::default());
        }
        Lease { upstream: self.clone(), place }
    }

    pub fn count_leases(&self) -> usize {
        self.places.borrow().len() - self.vacant.borrow().len()
    }

    pub fn close(self: &Rc<Self>, lp: &Loop, callback: impl FnOnce(&mut Loop) + 'static) {
        let closed = self.closed.take().unwrap_or_else(|| Latch::new(lp.callback_queue()));
        closed.on_open(|lp, ()| callback(lp));
        self.closed.set(Some(closed));
        self.closing(lp).abort(AbortReason::Shutdown);
        // The last lease to end reports the close, and this may be that one.
        drop(self.lease());
    }

    /// Fires when the proxy starts to close.
    pub fn closing(&self, lp: &Loop) -> &AbortController {
        self.closing.get_or_init(|| AbortController::new(lp))
    }
}

/// One call's use of the upstream.
pub(super) struct Lease {
    pub upstream: Rc<Upstream>,
    pub place: usize,
}

impl Lease {
    pub fn note_start(&self, now: Instant, streams_body: bool) {
        let place = &mut self.upstream.places.borrow_mut()[self.place];
        (place.began, place.streams_body) = (Some(now), streams_body);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let upstream = &self.upstream;
        upstream.places.borrow_mut()[self.place] = Place::default();
        upstream.vacant.borrow_mut().push(self.place);
        if !upstream.closing.get().is_some_and(|it| it.signal().is_aborted()) {
            return;
        }
        // At once, as whatever replaces this upstream needs the descriptors.
        upstream.endpoint.close_idle_connections();
        if upstream.count_leases() == 0 {
            upstream.closed.take().inspect(|closed| closed.open(()));
        }
    }
}
