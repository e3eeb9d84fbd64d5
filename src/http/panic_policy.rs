//! What a panic in a handler, or in one of its callbacks, does.

use std::cell::Cell;
use std::fmt;
use std::rc::{Rc, Weak};

use super::response_slot::ResponseSlot;
use super::{Request, Responder};
use crate::event_loop::{Domain, PanicOwner};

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
    pub(super) fn domain(self, req: &Request, res: Option<&Responder>) -> Domain {
        if self == PanicPolicy::FailFast {
            return Domain::default();
        }
        let id = req.id().map(|id| format!(" [{id}]")).unwrap_or_default();
        if req.extensions().get::<PanicNotice>().is_none() {
            req.extensions().insert(PanicNotice::default());
        }
        Domain::of(RequestAtWork {
            // Without the query, where secrets often are, as a report may leave the machine.
            name: format!("{} {}{id}", req.method(), req.path()),
            slot: res.map(Responder::weak_slot).unwrap_or_default(),
            notice: req.extensions().get().unwrap_or_default(),
        })
    }
}

struct RequestAtWork {
    name: String,
    /// Weak, as a callback may outlive its response, which then cannot fail any more.
    slot: Weak<ResponseSlot>,
    notice: Rc<PanicNotice>,
}

impl PanicOwner for RequestAtWork {
    fn fail(&self) {
        self.slot.upgrade().inspect(|slot| slot.set_panicked());
        self.notice.has_panicked.set(true);
        self.notice.listener.take().into_iter().for_each(|listener| listener());
    }
}

impl fmt::Display for RequestAtWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Tells what a request has become after its response, an upgraded socket, of a panic in that
/// request's work. Under `FailRequest` it is among the request's extensions.
#[derive(Default)]
pub(crate) struct PanicNotice {
    has_panicked: Cell<bool>,
    listener: Cell<Option<Box<dyn FnOnce()>>>,
}

impl PanicNotice {
    /// It is called there and then, so it must not call the application.
    #[allow(dead_code, reason = "only an optional capability listens")]
    pub fn on_panic(&self, listener: impl FnOnce() + 'static) {
        match self.has_panicked.get() {
            true => listener(),
            false => self.listener.set(Some(Box::new(listener))),
        }
    }
}
