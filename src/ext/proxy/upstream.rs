//! The server behind a proxy, and the count of what still uses it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::ProxyLimits;
use super::failures::Failures;
use crate::client::{Call, ClientError, ClientLimits, Endpoint};
use crate::{AbortController, AbortReason, AbortSignal, CallbackQueue, Loop};

type OnClosed = Box<dyn FnOnce(&mut Loop)>;

pub(super) struct Upstream {
    pub endpoint: Endpoint,
    pub failures: Failures,
    pub silence_timeout: Duration,
    pub event_stream_grace: Duration,
    /// One for each [`Lease`], oldest first.
    calls: RefCell<BTreeMap<u64, Leased>>,
    leases_given: Cell<u64>,
    pub is_given_up: Cell<bool>,
    /// Made at its first use, as it needs a loop.
    closing: OnceCell<AbortController>,
    on_closed: RefCell<Vec<OnClosed>>,
}

#[derive(Default)]
struct Leased {
    /// Once it has begun.
    call: Option<Call>,
    /// Once it is connected.
    began: Option<Instant>,
    streams_body: bool,
}

impl Leased {
    fn waits_for_client(&self) -> bool {
        self.call.as_ref().is_some_and(|call| {
            let is_reading =
                self.streams_body && !call.request().is_closed() && call.unsent_bytes() == 0;
            is_reading || !call.response().is_flowing() && !call.response().has_ended()
        })
    }
}

impl Upstream {
    #[allow(clippy::field_reassign_with_default, reason = "as a user must: it is non-exhaustive")]
    pub fn new(url: &str, limits: &ProxyLimits) -> Result<Upstream, ClientError> {
        let mut calls = ClientLimits::default();
        calls.connect_timeout = limits.connect_timeout;
        calls.idle_timeout = limits.idle_timeout;
        calls.unrepeatable_idle_timeout = limits.unrepeatable_idle_timeout;
        calls.max_idle_per_host = limits.max_idle;
        calls.max_head_bytes = limits.max_head_bytes;
        // The silence timeout stands in for both.
        (calls.response_timeout, calls.total_timeout) = (Duration::MAX, Duration::MAX);
        // Each call has a client's connection, and the server limits those.
        calls.max_calls_per_host = usize::MAX;
        let endpoint = Endpoint::new(url, calls)?;
        Ok(Upstream {
            endpoint,
            failures: Failures::default(),
            silence_timeout: limits.silence_timeout,
            event_stream_grace: limits.event_stream_grace,
            calls: RefCell::default(),
            leases_given: Cell::new(0),
            is_given_up: Cell::new(false),
            closing: OnceCell::new(),
            on_closed: RefCell::default(),
        })
    }

    /// Counts the call that `start` makes, for as long as it holds the lease.
    pub fn call(
        self: &Rc<Self>,
        lp: &mut Loop,
        start: impl FnOnce(&mut Loop, Lease) -> Call,
    ) -> Call {
        let lease = self.lease(lp);
        let (key, call) = (lease.key, start(lp, lease));
        if let Some(place) = self.calls.borrow_mut().get_mut(&key) {
            place.call = Some(call.clone());
        }
        call
    }

    fn lease(self: &Rc<Self>, lp: &Loop) -> Lease {
        let key = self.leases_given.replace(self.leases_given.get() + 1);
        self.calls.borrow_mut().insert(key, Leased::default());
        Lease { upstream: self.clone(), key, callbacks: lp.callback_queue().clone() }
    }

    pub fn give_up(&self) {
        self.is_given_up.set(true);
        self.calls.borrow().values().flat_map(|it| &it.call).for_each(Call::abort);
    }

    pub fn requests(&self) -> usize {
        self.calls.borrow().len()
    }

    pub fn waiting_for_client_since(&self) -> Option<Instant> {
        self.calls.borrow().values().filter(|it| it.waits_for_client()).find_map(|it| it.began)
    }

    pub fn close(self: &Rc<Self>, lp: &Loop, callback: impl FnOnce(&mut Loop) + 'static) {
        let callback = lp.domain().bind(|lp, ()| callback(lp));
        self.on_closed.borrow_mut().push(Box::new(|lp| callback(lp, ())));
        self.closing(lp).abort(AbortReason::Shutdown);
        // The last lease to end reports the close, and this may be that one.
        drop(self.lease(lp));
    }

    fn closing(&self, lp: &Loop) -> &AbortController {
        self.closing.get_or_init(|| AbortController::new(lp))
    }
}

/// One call's use of the upstream.
pub(super) struct Lease {
    pub upstream: Rc<Upstream>,
    key: u64,
    callbacks: CallbackQueue,
}

impl Lease {
    pub fn note_start(&self, now: Instant, streams_body: bool) {
        if let Some(place) = self.upstream.calls.borrow_mut().get_mut(&self.key) {
            (place.began, place.streams_body) = (Some(now), streams_body);
        }
    }

    /// Fires when the proxy starts to close.
    pub fn closing_signal(&self, lp: &Loop) -> AbortSignal {
        self.upstream.closing(lp).signal()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Upstream { calls, closing, endpoint, on_closed, .. } = &*self.upstream;
        calls.borrow_mut().remove(&self.key);
        if !closing.get().is_some_and(|it| it.signal().is_aborted()) {
            return;
        }
        // At once, as whatever replaces this upstream needs the descriptors.
        endpoint.close_idle_connections();
        if calls.borrow().is_empty() {
            on_closed.take().into_iter().for_each(|callback| self.callbacks.defer(callback));
        }
    }
}
