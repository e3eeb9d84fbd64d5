//! What a responder shares with its connection.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::fmt::Display;
use std::rc::Rc;

use super::HttpError;
use super::outbox::{DetachedWork, Outbox};
use super::response::Response;
use super::stream::BodyReader;
use crate::event_loop::{AbortController, AbortReason};
use crate::stream::budget::free_if_empty;
use crate::util::Key;

/// Where a responder leaves its response for the connection.
///
/// Each request being handled has its own. A connection that stops waiting lets go of the slot, so
/// a late answer lands where nobody looks, and never on a later request. No cell is borrowed while
/// application code runs.
pub(super) struct ResponseSlot {
    pub outbox: Rc<Outbox>,
    pub connection: Key,
    pub response: RefCell<Response>,
    is_answered: Cell<bool>,
    /// The responder is gone, with an answer or without.
    is_released: Cell<bool>,
    /// Not during the handler's call: the server will look when that returns.
    is_awaited: Cell<bool>,
    /// Made only when someone asks, so that most requests never pay for it.
    extras: OnceCell<Box<Extras>>,
}

pub(super) struct Extras {
    pub abort: AbortController,
    /// Fires with `abort`, unless the cause is only that the client has stopped sending.
    closed: OnceCell<AbortController>,
    /// Dropped with the slot, and so never before the responder.
    pub held: RefCell<Vec<Box<dyn Any>>>,
    pub incoming: OnceCell<BodyReader>,
    /// Nobody wants the answer, but the handler's work goes on.
    abandoned: RefCell<Option<DetachedWork>>,
    /// One of the handler's callbacks has, under a policy that fails only the request.
    has_panicked: Cell<bool>,
}

impl ResponseSlot {
    /// Uses `spare` if there is one, so that a request answered at once allocates nothing.
    pub fn new(spare: Option<Rc<Self>>, outbox: &Rc<Outbox>, connection: Key) -> Rc<Self> {
        let mut slot = spare.unwrap_or_else(|| {
            let (response, is_answered, is_released, is_awaited, extras) = Default::default();
            let outbox = outbox.clone();
            Rc::new(Self {
                outbox,
                connection,
                response,
                is_answered,
                is_released,
                is_awaited,
                extras,
            })
        });
        if let Some(slot) = Rc::get_mut(&mut slot) {
            slot.connection = connection;
        }
        slot
    }

    /// Makes it as new, unless a responder still has it.
    #[inline(always)]
    pub fn into_spare(mut self: Rc<Self>) -> Option<Rc<Self>> {
        let slot = Rc::get_mut(&mut self)?;
        slot.response.get_mut().clear();
        (slot.is_answered, slot.is_released, slot.is_awaited) = Default::default();
        slot.extras.take();
        Some(self)
    }

    /// The response, to be given its body. Only the first answer counts.
    pub fn answer(&self) -> Option<RefMut<'_, Response>> {
        (!self.is_answered.replace(true)).then(|| self.response.borrow_mut())
    }

    /// Answers with `error`, unless it is too late for that.
    pub fn fail(&self, error: &HttpError, request: impl Display) {
        match self.answer() {
            Some(mut response) => response.set_error(error),
            None => log::warn!("{request} was answered, and then failed: {error}"),
        }
    }

    pub fn is_answered(&self) -> bool {
        self.is_answered.get()
    }

    pub fn is_released(&self) -> bool {
        self.is_released.get()
    }

    /// Whether the connection has anything more to wait for before it responds.
    pub fn is_pending(&self) -> bool {
        !self.is_answered() && !self.is_released()
    }

    /// Has the connection woken when the responder is gone.
    pub fn set_awaited(&self) {
        self.is_awaited.set(true);
        // It may wait for long, and have room left from an earlier request's response.
        free_if_empty(&mut self.response.borrow_mut().small_body);
    }

    #[inline(always)]
    pub fn release(&self) {
        self.is_released.set(true);
        if self.is_awaited.take() {
            self.outbox.queue_flush(self.connection);
        }
        if let Some(extras) = self.extras.get() {
            extras.abandoned.take();
        }
    }

    /// Stops waiting for a responder that is still held, and aborts its handler.
    pub fn abandon(&self, reason: AbortReason, work: DetachedWork) {
        if self.response.borrow().is_pushed() {
            // Its head never left, so it is no answer, and its writer must learn that.
            let unsent = self.response.take();
            self.response.replace(Response::with_standing_lines(unsent.lines_for_error()));
            self.is_answered.set(false);
        }
        self.is_awaited.set(false);
        self.extras().abandoned.replace(Some(work));
        self.closed().abort(reason);
        self.abort(reason);
    }

    pub fn closed(&self) -> &AbortController {
        self.extras().closed.get_or_init(|| AbortController::with_queue(&self.outbox.callbacks))
    }

    pub fn is_abandoned(&self) -> bool {
        self.extras.get().is_some_and(|extras| extras.abandoned.borrow().is_some())
    }

    pub fn abort(&self, reason: AbortReason) {
        self.extras().abort.abort(reason);
    }

    pub fn is_aborted(&self) -> bool {
        self.extras.get().is_some_and(|extras| extras.abort.signal().is_aborted())
    }

    pub fn set_panicked(&self) {
        self.extras().has_panicked.set(true);
        self.outbox.queue_flush(self.connection);
    }

    pub fn has_panicked(&self) -> bool {
        self.extras.get().is_some_and(|extras| extras.has_panicked.get())
    }

    pub fn set_request_body(&self, body: BodyReader) {
        self.extras().incoming.get_or_init(|| body);
    }

    pub fn extras(&self) -> &Extras {
        self.extras.get_or_init(|| {
            let abort = AbortController::with_queue(&self.outbox.callbacks);
            let (closed, held, incoming, abandoned, has_panicked) = Default::default();
            Box::new(Extras { abort, closed, held, incoming, abandoned, has_panicked })
        })
    }
}
