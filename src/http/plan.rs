//! What to do with a request, decided from its head alone.

use std::borrow::Cow;
use std::time::Duration;

use super::HttpError;
use crate::proto::{Limits, Pace, USUAL_ALLOWANCE};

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
    write_timeout: Option<Option<Duration>>,
    min_body_rate: Option<u64>,
    headers: Vec<(Cow<'static, str>, String)>,
}

impl Plan {
    /// Buffer the whole body, then call the handler. This is the default.
    pub fn buffer() -> Plan {
        Plan(None)
    }

    /// Call the handler at once, and give it the body as it arrives, through
    /// [`Responder::request_body`](crate::Responder::request_body). The limits on the body's size and
    /// time still apply, and the deadline starts when the body ends.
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

    /// Overrides [`Limits::request_timeout`], and takes the place of [`Limits::min_body_rate`].
    /// `None` turns both off.
    pub fn request_timeout(self, timeout: impl Into<Option<Duration>>) -> Plan {
        self.choose(|choices| choices.request_timeout = Some(timeout.into()))
    }

    /// Overrides [`Limits::deadline`]. `None` turns it off.
    pub fn deadline(self, deadline: impl Into<Option<Duration>>) -> Plan {
        self.choose(|choices| choices.deadline = Some(deadline.into()))
    }

    /// Overrides [`Limits::write_timeout`], for a stream that may be silent for long, say. `None`
    /// turns it off.
    pub fn write_timeout(self, timeout: impl Into<Option<Duration>>) -> Plan {
        self.choose(|choices| choices.write_timeout = Some(timeout.into()))
    }

    /// Lets the body take as long as it needs, if it keeps coming at this many bytes a second.
    ///
    /// The client gets 408 if it falls behind that rate by the request timeout, or by 60 s if there
    /// is none. Time that it has gained by being faster is not saved up.
    pub fn min_body_rate(self, bytes_per_second: u64) -> Plan {
        self.choose(|choices| choices.min_body_rate = Some(bytes_per_second))
    }

    /// Adds a header to the response, whoever gives it. Unlike one that middleware adds, it is also on
    /// a refusal that comes before the handler is called, such as a 413.
    ///
    /// It is a default: a header of the same name from middleware, the handler or its error takes its
    /// place. But `Set-Cookie`, `Vary`, `Link`, `Content-Security-Policy` and
    /// `Access-Control-Expose-Headers` add up, so there both are sent if they differ.
    pub fn header(self, name: impl Into<Cow<'static, str>>, value: impl Into<String>) -> Plan {
        self.choose(|choices| choices.headers.push((name.into(), value.into())))
    }

    fn choose(self, change: impl FnOnce(&mut Choices)) -> Plan {
        let mut choices = self.0.unwrap_or_default();
        change(&mut choices);
        Plan(Some(choices))
    }

    /// Takes from `outer` whatever this plan leaves open, and the headers of both. With this a
    /// [`Handler`](crate::Handler) joins its own plan to that of the handler behind it.
    pub fn or(self, outer: Plan) -> Plan {
        match (self.0, outer.0) {
            (Some(mut inner), Some(outer)) => {
                inner.refusal = inner.refusal.or(outer.refusal);
                inner.is_streamed |= outer.is_streamed;
                inner.max_body_bytes = inner.max_body_bytes.or(outer.max_body_bytes);
                inner.request_timeout = inner.request_timeout.or(outer.request_timeout);
                inner.deadline = inner.deadline.or(outer.deadline);
                inner.write_timeout = inner.write_timeout.or(outer.write_timeout);
                inner.min_body_rate = inner.min_body_rate.or(outer.min_body_rate);
                inner.headers.splice(..0, outer.headers);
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

    /// A buffered body that the whole budget could not hold gets 413 too: a retry would never help.
    pub(super) fn body_limit(&self, limits: &Limits) -> u64 {
        let limit = self.max_body_bytes_or(limits);
        if self.is_streamed() { limit } else { limit.min(limits.max_buffered_bytes) }
    }

    pub(super) fn max_body_bytes_or(&self, limits: &Limits) -> u64 {
        self.0.as_ref().and_then(|set| set.max_body_bytes).unwrap_or(limits.max_body_bytes)
    }

    /// Whether a request whose `size` bytes of body are all here can be dealt with at once.
    pub(super) fn needs_no_upload(&self, size: usize, limits: &Limits) -> bool {
        self.refusal().is_some() || !self.is_streamed() && size as u64 <= self.body_limit(limits)
    }

    /// The time that the request starts with. Under a [`pace`](Self::pace), its body earns it more.
    pub(super) fn time_for_request(&self, limits: &Limits) -> Option<Duration> {
        self.pace(limits).map(|pace| pace.allowance).or(self.request_timeout_or(limits))
    }

    pub(super) fn pace(&self, limits: &Limits) -> Option<Pace> {
        let set = self.0.as_ref();
        let has_own_timeout = set.is_some_and(|set| set.request_timeout.is_some());
        let usual =
            limits.min_body_rate.filter(|_| !has_own_timeout && limits.request_timeout.is_none());
        let bytes_per_second = set.and_then(|set| set.min_body_rate).or(usual)?.max(1);
        let allowance = self.request_timeout_or(limits).unwrap_or(USUAL_ALLOWANCE);
        Some(Pace { bytes_per_second, allowance })
    }

    fn request_timeout_or(&self, limits: &Limits) -> Option<Duration> {
        self.0.as_ref().and_then(|set| set.request_timeout).unwrap_or(limits.request_timeout)
    }

    pub(super) fn own_write_timeout(&self) -> Option<Option<Duration>> {
        self.0.as_ref()?.write_timeout
    }

    pub(super) fn headers(&self) -> &[(Cow<'static, str>, String)] {
        self.0.as_ref().map_or(&[], |set| &set.headers)
    }

    pub(super) fn deadline_or(&self, limits: &Limits) -> Option<Duration> {
        self.0.as_ref().and_then(|set| set.deadline).unwrap_or(limits.deadline)
    }
}
