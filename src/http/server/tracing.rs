//! What a server tells the trace. None of this runs while the trace is off.

use std::fmt::Display;
use std::mem;

use super::connection::{Connection, Workspace};
use super::service::Service;
use crate::proto::State;
use crate::trace::{Event, Named, Trace};
use crate::{Completion, Loop};

/// Whether a server has its observer yet. A trace may start at any time, so it is added on demand.
#[derive(Default)]
pub(super) struct Tracing {
    is_observing: bool,
}

impl Tracing {
    /// Records where a visit left a connection, and the requests that ended on the way there.
    #[cold]
    #[inline(never)]
    pub fn visited(
        &mut self,
        trace: &Trace,
        service: &mut Service,
        (conn, work): (&Connection, Option<&Workspace>),
        before: State,
    ) {
        if !mem::replace(&mut self.is_observing, true) {
            service.observers.push(Box::new(record_request));
        }
        let state = conn.protocol.state();
        if state == before && !trace.has_unplaced_requests() {
            return;
        }
        let (peer, reason) = (conn.peer(), conn.protocol.close_reason());
        let exchange = work.map(|work| &work.exchange).filter(|exchange| exchange.is_open);
        trace.record(Event::Connection {
            slot: conn.watch.slot(),
            state: &Named(&state),
            peer: as_text(peer.as_ref()),
            request: as_text(exchange),
            closed_by: (state == State::Closed)
                .then(|| as_text(reason.as_ref()).unwrap_or(&"closed")),
        });
    }
}

fn record_request(lp: &mut Loop, done: &Completion) {
    lp.record(Event::Request {
        request: &format_args!("{} {}", done.method, done.target),
        status: done.status,
        ending: done.ending.name(),
        took: done.duration,
    });
}

fn as_text(value: Option<&impl Display>) -> Option<&dyn Display> {
    value.map(|value| value as &dyn Display)
}
