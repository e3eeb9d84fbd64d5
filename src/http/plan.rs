//! What to do with a request, decided from its head alone.

use std::time::Duration;

use super::HttpError;
use crate::proto::{Limits, Refusal};

/// What to do with a request whose head has arrived, and under which limits.
///
/// A limit that the plan does not set is the server's, from [`Limits`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Plan(Option<Box<Choices>>);

/// Boxed, so that the usual plan, which chooses nothing, is one word.
#[derive(Clone, Debug, Default)]
struct Choices {
    refusal: Option<HttpError>,
    is_streamed: bool,
    max_body_bytes: Option<u64>,
    request_timeout: Option<Option<Duration>>,
    deadline: Option<Option<Duration>>,
}

impl Plan {
    /// Buffer the whole body, then call the handler. This is the default.
    pub fn buffer() -> Plan {
        Plan(None)
    }

    /// Call the handler at once, and give it the body as it arrives, through
    /// [`Responder::request_body`](crate::Responder::request_body). The body's size limit and the
    /// request timeout still apply, and the deadline starts when the body ends.
    pub fn stream() -> Plan {
        Plan::buffer().choose(|choices| choices.is_streamed = true)
    }

    /// Answer with `error` without calling the handler or waiting for the body.
    pub fn refuse(error: HttpError) -> Plan {
        Plan::buffer().choose(|choices| choices.refusal = Some(error))
    }

    /// Overrides [`Limits::max_body_bytes`]. A buffered body must still fit
    /// [`Limits::max_buffered_bytes`].
    pub fn max_body_bytes(self, bytes: u64) -> Plan {
        self.choose(|choices| choices.max_body_bytes = Some(bytes))
    }

    /// Overrides [`Limits::request_timeout`]. `None` turns it off.
    pub fn request_timeout(self, timeout: impl Into<Option<Duration>>) -> Plan {
        self.choose(|choices| choices.request_timeout = Some(timeout.into()))
    }

    /// Overrides [`Limits::deadline`]. `None` turns it off.
    pub fn deadline(self, deadline: impl Into<Option<Duration>>) -> Plan {
        self.choose(|choices| choices.deadline = Some(deadline.into()))
    }

    fn choose(self, change: impl FnOnce(&mut Choices)) -> Plan {
        let mut choices = self.0.unwrap_or_default();
        change(&mut choices);
        Plan(Some(choices))
    }

    /// Takes from `outer` whatever this plan leaves open.
    pub(super) fn or(self, outer: Plan) -> Plan {
        match (self.0, outer.0) {
            (Some(mut inner), Some(outer)) => {
                inner.refusal = inner.refusal.or(outer.refusal);
                inner.is_streamed |= outer.is_streamed;
                inner.max_body_bytes = inner.max_body_bytes.or(outer.max_body_bytes);
                inner.request_timeout = inner.request_timeout.or(outer.request_timeout);
                inner.deadline = inner.deadline.or(outer.deadline);
                Plan(Some(inner))
            }
            (inner, outer) => Plan(inner.or(outer)),
        }
    }

    pub(super) fn refusal(&self) -> Option<&HttpError> {
        self.0.as_ref()?.refusal.as_ref()
    }

    pub(super) fn is_streamed(&self) -> bool {
        self.0.as_ref().is_some_and(|set| set.is_streamed && set.refusal.is_none())
    }

    pub(super) fn max_body_bytes_or(&self, limits: &Limits) -> u64 {
        self.0.as_ref().and_then(|set| set.max_body_bytes).unwrap_or(limits.max_body_bytes)
    }

    /// Whether a request whose `size` bytes of body are all here can be dealt with at once.
    pub(super) fn needs_no_upload(&self, size: usize, limits: &Limits) -> bool {
        self.refusal().is_some()
            || !self.is_streamed() && self.check_buffered_size(size as u64, limits).is_ok()
    }

    /// A body that the whole budget could not hold gets 413 too: a retry would never help.
    pub(super) fn check_buffered_size(&self, size: u64, limits: &Limits) -> Result<(), Refusal> {
        Refusal::check_body_size(
            size,
            self.max_body_bytes_or(limits).min(limits.max_buffered_bytes),
        )
    }

    pub(super) fn request_timeout_or(&self, limits: &Limits) -> Option<Duration> {
        self.0.as_ref().and_then(|set| set.request_timeout).unwrap_or(limits.request_timeout)
    }

    pub(super) fn deadline_or(&self, limits: &Limits) -> Option<Duration> {
        self.0.as_ref().and_then(|set| set.deadline).unwrap_or(limits.deadline)
    }
}
