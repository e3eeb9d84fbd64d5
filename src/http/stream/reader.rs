//! A request body that the application takes as it arrives.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use crate::event_loop::Loop;
use crate::event_loop::wait::{Latch, LatchListener};
use crate::http::HttpError;
use crate::http::outbox::Outbox;
use crate::util::Key;

type OnData = Box<dyn FnMut(&mut Loop, &BodyReader, &[u8])>;

/// What a reader shares with its connection. No cell is borrowed while application code runs.
pub(in crate::http) struct IncomingBody {
    outbox: Rc<Outbox>,
    connection: Key,
    on_data: Cell<Option<OnData>>,
    on_end: Cell<Option<LatchListener>>,
    is_heard: Cell<bool>,
    is_paused: Cell<bool>,
    ended: Latch<Result<(), HttpError>>,
}

impl IncomingBody {
    pub fn new(outbox: &Rc<Outbox>, connection: Key) -> Rc<IncomingBody> {
        Rc::new(IncomingBody {
            outbox: outbox.clone(),
            connection,
            on_data: Cell::new(None),
            on_end: Cell::new(None),
            is_heard: Cell::new(false),
            is_paused: Cell::new(false),
            ended: Latch::new(&outbox.callbacks),
        })
    }

    /// Nothing is read until someone listens, so no byte is missed.
    pub fn is_flowing(&self) -> bool {
        self.is_heard.get() && !self.is_paused.get()
    }

    /// Says whether the listener returned, rather than panicked.
    pub fn deliver(self: &Rc<Self>, lp: &mut Loop, data: &[u8]) -> bool {
        let Some(mut listener) = self.on_data.take() else { return true };
        let returned = lp.protect(|lp| listener(lp, &BodyReader(self.clone()), data));
        // The listener may have put another in its place.
        self.on_data.set(self.on_data.take().or(Some(listener)));
        returned.is_some()
    }

    pub fn end(&self, result: Result<(), HttpError>) {
        self.ended.open(result);
        // It may hold a reader, which holds it.
        drop(self.on_data.take());
    }
}

/// Takes a request's body as it arrives, in constant memory. It needs
/// [`Plan::stream`](crate::Plan::stream), and comes from
/// [`Responder::request_body`](crate::Responder::request_body). Clones read the same body.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
/// use lastcall::{Handler, Plan, Router, handler};
///
/// let count = handler(|_, _, res| {
///     let (body, size) = (res.request_body(), Rc::new(Cell::new(0)));
///     let so_far = size.clone();
///     body.on_data(move |_, _, data| so_far.set(so_far.get() + data.len()));
///     body.on_end(move |_, ended| match ended {
///         Ok(()) => res.text(format!("{} bytes\n", size.get())),
///         Err(error) => res.error(error),
///     });
/// });
/// let plan = Plan::stream().max_body_bytes(1 << 30);
/// let routes = Router::new().route("PUT", "/count", count.with_plan(plan));
/// ```
#[derive(Clone)]
pub struct BodyReader(pub(in crate::http) Rc<IncomingBody>);

impl BodyReader {
    /// Calls `listener` with each piece of the body, in place of any earlier listener.
    ///
    /// The body starts to flow when it has this listener or the other, so set both in one go.
    pub fn on_data(&self, mut listener: impl FnMut(&mut Loop, &BodyReader, &[u8]) + 'static) {
        if self.0.ended.value().is_none() {
            let domain = self.0.outbox.callbacks.domain();
            self.0.on_data.set(Some(Box::new(move |lp, reader, data| {
                domain.enter(lp);
                listener(lp, reader, data);
            })));
        }
        self.start();
    }

    /// Calls `listener` once: with `Ok` after the last piece, or with the reason why the body is
    /// incomplete. In that case the server has answered or closed the request already.
    pub fn on_end(&self, listener: impl FnOnce(&mut Loop, Result<(), HttpError>) + 'static) {
        let earlier = self.0.on_end.replace(Some(self.0.ended.on_open(listener)));
        earlier.inspect(|&earlier| self.0.ended.remove_listener(earlier));
        self.start();
    }

    /// Stops the pieces, and with them the client. That time does not count against a minimum
    /// rate, but after ten minutes of it the request gets 504. A fixed request timeout keeps running.
    pub fn pause(&self) {
        self.0.is_paused.set(true);
        self.0.outbox.queue_flush(self.0.connection);
    }

    /// Lets the pieces flow again.
    pub fn resume(&self) {
        self.0.is_paused.set(false);
        self.0.outbox.queue_flush(self.0.connection);
    }

    fn start(&self) {
        self.0.is_heard.set(true);
        self.0.outbox.queue_flush(self.0.connection);
    }
}

impl fmt::Debug for BodyReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BodyReader").field("is_flowing", &self.0.is_flowing()).finish()
    }
}
