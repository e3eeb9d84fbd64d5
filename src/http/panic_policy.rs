//! What a panic in a handler, or in one of its callbacks, does.

use std::fmt;
use std::rc::Weak;

use super::response_slot::ResponseSlot;
use super::{Request, Responder};
use crate::event_loop::{AbortController, AbortReason, AbortSignal, Domain, Loop, PanicOwner};

/// What a panic does. See [`Handler::panic_policy`](crate::Handler::panic_policy).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PanicPolicy {
    /// It is a [fatal error](crate::Loop::fatal): the process drains briefly and exits with 1. This is the
    /// default, because a panic may leave shared state half changed.
    #[default]
    FailFast,
    /// It is logged and [reported](crate::Loop::on_caught_panic), its request gets 500 or is cut short, and
    /// the server goes on.
    FailRequest,
}

impl PanicPolicy {
    /// The domain for `req` to run in. It has no responder while it is being planned.
    pub(super) fn domain(self, lp: &Loop, req: &Request, res: Option<&Responder>) -> Domain {
        if self == PanicPolicy::FailFast {
            return Domain::default();
        }
        let id = req.id().map(|id| format!(" [{id}]")).unwrap_or_default();
        let panicked = req.extensions().get::<Panicked>();
        let panicked = panicked.map_or_else(|| AbortController::new(lp), |it| it.0.clone());
        req.extensions().insert(Panicked(panicked.clone()));
        Domain::of(RequestAtWork {
            // Without the query, where secrets often are, as a report may leave the machine.
            name: format!("{} {}{id}", req.method(), req.path()),
            slot: res.map(Responder::weak_slot).unwrap_or_default(),
            panicked,
        })
    }
}

struct RequestAtWork {
    name: String,
    /// Weak, as a callback may outlive its response, which then cannot fail any more.
    slot: Weak<ResponseSlot>,
    panicked: AbortController,
}

impl PanicOwner for RequestAtWork {
    fn fail(&self) {
        self.slot.upgrade().inspect(|slot| slot.set_panicked());
        self.panicked.abort(AbortReason::Cancelled);
    }
}

impl fmt::Display for RequestAtWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Among the extensions of a request under `FailRequest`, as one request can have several domains.
struct Panicked(AbortController);

impl Request<'_> {
    /// Fires when a panic fails this request, even long after its response: for what the request
    /// has left running, such as an upgraded socket. `None` unless the policy is
    /// [`FailRequest`](PanicPolicy::FailRequest).
    pub fn panic_signal(&self) -> Option<AbortSignal> {
        self.extensions().get::<Panicked>().map(|it| it.0.signal())
    }
}
