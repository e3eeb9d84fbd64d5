//! What a connection knows of the request that it is working on.

use std::net::SocketAddr;
use std::{fmt, mem};

use crate::event_loop::{AbortReason, Loop};
use crate::http::outbox::{DetachedWork, Outbox};
use crate::http::request::{Peer, RequestHead};
use crate::http::response::Response;
use crate::http::response_slot::ResponseSlot;
use crate::http::{Completion, Ending, ErrorRenderer, Extensions, HttpError, Plan};
use crate::probe::{Detail, Event};
use crate::proto::{CloseReason, Method};
use crate::stream::budget::SharedCharge;
use crate::util::Moment;

/// The request in progress, and what its completion record will say.
#[derive(Default)]
pub(super) struct RequestRecord {
    pub is_open: bool,
    pub head: RequestHead,
    pub began: Moment,
    pub response: Option<(u16, Ending)>,
    pub bytes: u64,
    /// For a large body, which its handler may keep until it answers.
    pub body_charge: Option<SharedCharge>,
    /// The headers that the application has set so far, for an error of the server's to keep.
    pub kept_headers: Vec<u8>,
}

impl RequestRecord {
    pub fn open(&mut self, peer: Peer, connection: &Extensions, now: Moment) {
        (self.is_open, self.began, self.response, self.bytes) = (true, now, None, 0);
        (self.head.peer, self.head.connection) = (peer, connection.share());
    }

    pub fn is_get(&self) -> bool {
        self.head.method == Method::Get
    }

    pub fn keep_headers_of_plan(&mut self, plan: &Plan) {
        let mut response = Response::default();
        response.add_headers(plan.headers());
        self.kept_headers = response.header_lines;
    }

    /// The one that the request has met on its way, or else the `server`'s.
    pub fn error_renderer(&self, server: &Option<ErrorRenderer>) -> Option<ErrorRenderer> {
        self.head.extensions.get::<ErrorRenderer>().as_deref().or(server.as_ref()).cloned()
    }

    /// Logs `cause`, and makes a 500 of it.
    pub fn failure(&self, cause: &str) -> HttpError {
        log::error!("{self}: {cause}");
        HttpError::new(500, cause.to_owned())
    }

    /// Aborts a handler that is still at work. The shutdown goes on waiting for it.
    pub fn stop_waiting_for(&self, lp: &mut Loop, slot: &ResponseSlot, why: AbortReason) {
        if !slot.is_released() {
            slot.abandon(
                why,
                DetachedWork::new(lp, &slot.outbox, format!("the handler of {self}")),
            );
        }
    }

    /// Tells the probes and the observers how the request has ended, and lets go of what was its own.
    #[inline(always)]
    pub fn complete(
        &mut self,
        lp: &mut Loop,
        outbox: &Outbox,
        slot: u32,
        cut_by: Option<CloseReason>,
    ) {
        if !mem::take(&mut self.is_open) {
            return;
        }
        self.body_charge = None;
        if outbox.has_observers() || lp.probes.want(Detail::Everything) {
            self.report(lp, outbox, slot, cut_by);
        }
        (self.head.extensions, self.head.connection, self.kept_headers) = Default::default();
    }

    fn report(&self, lp: &mut Loop, outbox: &Outbox, slot: u32, cut_by: Option<CloseReason>) {
        let (status, answered) = self.response.unzip();
        let ending = cut_by.map(Ending::Cut).or(answered).unwrap_or(Ending::Failed);
        let (method, duration) = (self.head.method_name(), lp.clock.cached().since(self.began));
        if lp.probes.want(Detail::Everything) {
            let (path, ending) = (self.head.path(), ending.name());
            lp.emit(Event::RequestEnded { slot, method, path, status, ending, duration });
        }
        let (RequestHead { target, extensions, connection, .. }, id) = (&self.head, self.head.id());
        let (bytes, id, peer) = (self.bytes, id.as_deref(), self.head.peer.map(SocketAddr::from));
        let completion = Completion {
            method,
            target,
            peer,
            status,
            bytes,
            duration,
            ending,
            id,
            extensions,
            connection,
        };
        outbox.tell_observers(lp, &completion);
    }
}

/// The method, the path and the id, for a log or a report: escaped, and not too long. The query is
/// left out, as tokens often travel there.
impl fmt::Display for RequestRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_SHOWN: usize = 200;
        let line = self.head.method_name().chars().chain([' ']).chain(self.head.path().chars());
        line.take(MAX_SHOWN).try_for_each(|letter| write!(f, "{}", letter.escape_debug()))?;
        self.head.id().map_or(Ok(()), |id| write!(f, " [{}]", id.escape_debug()))
    }
}
