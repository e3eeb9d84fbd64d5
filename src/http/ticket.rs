//! What a [`Responder`](super::Responder) shares with the connection that waits for it.
//!
//! There is one ticket for each request being handled. A connection that stops waiting lets go of
//! its ticket, so a late answer lands where nobody looks, and never on a later request.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::rc::Rc;

use super::HttpError;
use super::reply::Reply;
use super::server::Outbox;
use super::stream::{Inflow, Outflow};
use crate::event_loop::{AbortController, AbortReason, AbortSignal, Guard};
use crate::slab::Key;

/// Who hears when the responder is used up.
enum Waiter {
    Connection(Key),
    /// Nobody wants the answer, but the handler's work goes on, and holds back the shutdown.
    Nobody {
        _work: Guard,
    },
}

/// What few requests need.
struct Extras {
    abort: AbortController,
    /// Dropped with the ticket, and so never before the responder.
    held: RefCell<Vec<Box<dyn Any>>>,
    inflow: OnceCell<Rc<Inflow>>,
}

/// Its cells are never borrowed while application code runs.
pub(super) struct Ticket {
    outbox: Rc<Outbox>,
    pub reply: RefCell<Reply>,
    is_answered: Cell<bool>,
    is_released: Cell<bool>,
    /// `None` during the handler's call: the server will look when that returns.
    waiter: Cell<Option<Waiter>>,
    /// Made only when someone asks, so that most requests never pay for it.
    extras: OnceCell<Box<Extras>>,
}

impl Ticket {
    pub fn new(outbox: &Rc<Outbox>) -> Rc<Ticket> {
        Rc::new(Ticket {
            outbox: outbox.clone(),
            reply: RefCell::default(),
            is_answered: Cell::new(false),
            is_released: Cell::new(false),
            waiter: Cell::default(),
            extras: OnceCell::new(),
        })
    }

    /// Makes the ticket as new, unless a responder still has it.
    #[inline(always)]
    pub fn recycle(mut ticket: Rc<Ticket>) -> Option<Rc<Ticket>> {
        let spare = Rc::get_mut(&mut ticket)?;
        spare.reply.get_mut().clear();
        spare.is_answered.set(false);
        spare.is_released.set(false);
        spare.extras.take();
        spare.waiter.take();
        Some(ticket)
    }

    /// The reply, to be given its body. Only the first answer counts.
    #[inline(always)]
    pub fn answer(&self) -> Option<RefMut<'_, Reply>> {
        (!self.is_answered.replace(true)).then(|| self.reply.borrow_mut())
    }

    #[inline(always)]
    pub fn has_simple_answer(&self) -> bool {
        self.is_answered.get() && self.reply.borrow().is_simple()
    }

    pub fn is_answered(&self) -> bool {
        self.is_answered.get()
    }

    /// The responder is gone, with an answer or without.
    #[inline]
    pub fn release(&self) {
        self.is_released.set(true);
        if let Some(waiter) = self.waiter.take() {
            self.tell(waiter);
        }
    }

    #[inline(never)]
    fn tell(&self, waiter: Waiter) {
        match waiter {
            Waiter::Connection(key) => self.outbox.queue_flush(key),
            Waiter::Nobody { .. } => self.outbox.orphan_ended(),
        }
    }

    pub fn is_released(&self) -> bool {
        self.is_released.get()
    }

    pub fn await_on(&self, connection: Key) {
        self.waiter.set(Some(Waiter::Connection(connection)));
    }

    /// Stops waiting for a responder that is still held.
    pub fn orphan(&self, reason: AbortReason, work: Guard) {
        if self.reply.borrow().is_pushed() {
            // Its head never left, so it is no answer, and its writer must learn that.
            drop(self.reply.take());
            self.is_answered.set(false);
        }
        self.outbox.orphan_began();
        self.waiter.set(Some(Waiter::Nobody { _work: work }));
        self.abort(reason);
    }

    pub fn abort(&self, reason: AbortReason) {
        self.extras().abort.abort(reason);
    }

    pub fn is_aborted(&self) -> bool {
        self.extras.get().is_some_and(|extras| extras.abort.signal().is_aborted())
    }

    pub fn signal(&self) -> AbortSignal {
        self.extras().abort.signal()
    }

    /// Has the connection look at a pushed body.
    pub fn wake_connection(&self) {
        let waiter = self.waiter.take();
        if let Some(Waiter::Connection(key)) = waiter {
            self.outbox.queue_flush(key);
        }
        self.waiter.set(waiter);
    }

    pub fn is_orphaned(&self) -> bool {
        let waiter = self.waiter.take();
        let is_orphaned = matches!(waiter, Some(Waiter::Nobody { .. }));
        self.waiter.set(waiter);
        is_orphaned
    }

    pub fn new_outflow(&self) -> Rc<Outflow> {
        Outflow::new(self.outbox.inbox())
    }

    pub fn set_inflow(&self, inflow: Rc<Inflow>) {
        self.extras().inflow.get_or_init(|| inflow);
    }

    pub fn inflow(&self) -> Rc<Inflow> {
        let not_streamed = || {
            let inflow = Inflow::new(&self.outbox, None);
            inflow.end(Err(HttpError::from("this route's plan is not Plan::stream")));
            inflow
        };
        self.extras().inflow.get_or_init(not_streamed).clone()
    }

    pub fn hold(&self, value: Box<dyn Any>) {
        self.extras().held.borrow_mut().push(value);
    }

    fn extras(&self) -> &Extras {
        self.extras.get_or_init(|| {
            let abort = AbortController::with_inbox(self.outbox.inbox());
            Box::new(Extras { abort, held: RefCell::default(), inflow: OnceCell::new() })
        })
    }
}
