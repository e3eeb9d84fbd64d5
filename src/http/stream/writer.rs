//! A response body that the application pushes over time.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};

use crate::event_loop::Inbox;
use crate::http::Responder;
use crate::{AbortController, AbortReason, AbortSignal, Loop};

/// A write is taken whole while less than this is waiting, and refused otherwise.
const HIGH_WATER_BYTES: usize = 64 * 1024;
const KEPT_CAPACITY_BYTES: usize = 4 * HIGH_WATER_BYTES;

type OnWritable = Box<dyn FnOnce(&mut Loop)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::http) enum Flow {
    Open,
    Ended,
    /// By the writer being dropped, or the connection closing.
    Cut,
}

/// What a writer shares with its connection. No cell is borrowed while application code runs.
pub(in crate::http) struct Outflow {
    inbox: Inbox,
    waiting: RefCell<Vec<u8>>,
    flow: Cell<Flow>,
    on_writable: RefCell<Vec<OnWritable>>,
    draining: AbortController,
    /// The writer, if it counts on hearing of the drain.
    endless: Cell<Weak<Writing>>,
}

impl Outflow {
    pub fn new(inbox: &Inbox) -> Rc<Outflow> {
        Rc::new(Outflow {
            inbox: inbox.clone(),
            waiting: RefCell::default(),
            flow: Cell::new(Flow::Open),
            on_writable: RefCell::default(),
            draining: AbortController::with_inbox(inbox),
            endless: Cell::default(),
        })
    }

    /// Whether there is something to send, if only the end.
    pub fn has_news(&self) -> bool {
        self.flow.get() != Flow::Open || !self.waiting.borrow().is_empty()
    }

    /// Moves what has been written to `out`, and says whether more will come.
    pub fn take(&self, out: &mut Vec<u8>) -> Flow {
        out.append(&mut self.waiting.borrow_mut());
        // One huge write must not cost its size for as long as the stream lasts.
        self.waiting.borrow_mut().shrink_to(KEPT_CAPACITY_BYTES);
        self.wake_writer();
        self.flow.get()
    }

    pub fn tell_of_drain(&self) {
        self.draining.abort(AbortReason::Shutdown);
    }

    /// Nothing more will be sent, unless it has already ended.
    pub fn cut(&self) {
        self.close(Flow::Cut);
        // It will never hear of the drain now, so the drain must not wait for it. Later, so that
        // its signal fires first.
        if let Some(writing) = self.endless.take().upgrade() {
            self.inbox.defer(|_| BodyWriter(writing).abort());
        }
    }

    fn close(&self, how: Flow) {
        if self.flow.get() == Flow::Open {
            self.flow.set(how);
        }
        self.wake_writer();
        // Its listeners hold the writer, which holds it.
        self.draining.signal().remove_all_listeners();
    }

    fn is_full(&self) -> bool {
        self.waiting.borrow().len() >= HIGH_WATER_BYTES
    }

    fn wake_writer(&self) {
        for callback in self.on_writable.take() {
            self.inbox.defer(callback);
        }
    }
}

/// Why a [`BodyWriter`] did not take some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WriteError {
    /// The client has not kept up. Try again from [`BodyWriter::on_writable`].
    Full,
    /// The body has ended, or its connection is gone.
    Closed,
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            WriteError::Full => "the client has not read what was already written",
            WriteError::Closed => "the response is closed",
        })
    }
}

impl std::error::Error for WriteError {}

/// Writes a response's body over time. See [`Responder::stream`]. Clones write the same body.
///
/// Only [`end`](Self::end) completes the body. If the last clone is dropped before that, or the
/// stream is silent for [`Limits::write_timeout`](crate::Limits::write_timeout), the connection
/// closes in a way that shows the client that the body is incomplete.
///
/// A shutdown waits for it, so an endless stream must end from [`on_drain`](Self::on_drain).
///
/// ```
/// use std::time::Duration;
///
/// let routes = lastcall::Router::new().get("/ticks", |lp, _, res| {
///     let body = res.header("Content-Type", "text/plain").stream();
///     let writer = body.clone();
///     lp.set_interval(Duration::from_secs(1), move |lp, timer| {
///         if writer.write("tick\n").is_err() {
///             lp.clear_interval(timer);
///         }
///     });
///     body.on_drain(|_, body| body.end());
/// });
/// ```
#[derive(Clone)]
#[must_use = "a body that is dropped before `end` is cut short"]
pub struct BodyWriter(Rc<Writing>);

struct Writing {
    outflow: Rc<Outflow>,
    /// Held until the end, as it is what makes the server count the work as in progress.
    responder: RefCell<Option<Responder>>,
    signal: AbortSignal,
}

impl Drop for Writing {
    fn drop(&mut self) {
        self.outflow.cut();
    }
}

impl BodyWriter {
    pub(in crate::http) fn new(responder: Responder, outflow: Rc<Outflow>) -> BodyWriter {
        let signal = responder.signal();
        if responder.is_given_up_on() {
            outflow.cut();
        }
        BodyWriter(Rc::new(Writing { outflow, responder: RefCell::new(Some(responder)), signal }))
    }

    /// Queues all of `bytes`, or none of them.
    ///
    /// # Errors
    /// If 64 KiB are already waiting for the client, or the body is closed. A write that follows
    /// a true [`is_writable`](Self::is_writable) succeeds, whatever its size.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
        self.write_slice(bytes.as_ref())
    }

    fn write_slice(&self, bytes: &[u8]) -> Result<(), WriteError> {
        let outflow = &self.0.outflow;
        if !self.is_writable() {
            return Err(if self.is_closed() { WriteError::Closed } else { WriteError::Full });
        }
        if !outflow.has_news() {
            self.0.responder.borrow().iter().for_each(Responder::wake_connection);
        }
        outflow.waiting.borrow_mut().extend_from_slice(bytes);
        Ok(())
    }

    /// Whether a write would be taken now.
    pub fn is_writable(&self) -> bool {
        !self.is_closed() && !self.0.outflow.is_full()
    }

    /// Whether the body has ended, or its connection is gone.
    pub fn is_closed(&self) -> bool {
        self.0.outflow.flow.get() != Flow::Open
    }

    /// Calls `callback` once, when the body is no longer full: it has room, or it has closed.
    pub fn on_writable(&self, callback: impl FnOnce(&mut Loop, &BodyWriter) + 'static) {
        let (outflow, writer) = (&self.0.outflow, self.clone());
        outflow.on_writable.borrow_mut().push(Box::new(move |lp| match writer.is_waiting() {
            // Another clone has used the room in the meantime.
            true => writer.on_writable(callback),
            false => callback(lp, &writer),
        }));
        if !self.is_waiting() {
            outflow.wake_writer();
        }
    }

    fn is_waiting(&self) -> bool {
        !self.is_closed() && self.0.outflow.is_full()
    }

    /// Calls `callback` when the server starts to close, if the body is still open. A finite body
    /// can ignore that and finish.
    ///
    /// A writer with such a callback stops holding back a shutdown once its connection is gone.
    /// Any other holds it back until it is ended or dropped, like a [`Responder`].
    pub fn on_drain(&self, callback: impl FnOnce(&mut Loop, &BodyWriter) + 'static) {
        // Weak, so that listening is not what keeps the body open.
        let writing = Rc::downgrade(&self.0);
        self.0.outflow.endless.set(writing.clone());
        if self.is_closed() {
            return self.0.outflow.cut();
        }
        self.0.outflow.draining.signal().on_abort(move |lp, _| {
            if let Some(writer) = writing.upgrade().map(BodyWriter).filter(|it| !it.is_closed()) {
                callback(lp, &writer);
            }
        });
    }

    /// The same as [`Responder::signal`]. It also fires if the request was a HEAD.
    pub fn signal(&self) -> AbortSignal {
        self.0.signal.clone()
    }

    /// Completes the body. What has been written is still sent.
    pub fn end(&self) {
        self.close(Flow::Ended);
    }

    /// Closes the body as incomplete, as dropping every clone would.
    pub fn abort(&self) {
        self.close(Flow::Cut);
    }

    fn close(&self, how: Flow) {
        self.0.outflow.close(how);
        drop(self.0.responder.take());
        // It can no longer fire, and a listener that holds this writer would keep both for ever.
        if !self.0.signal.is_aborted() {
            self.0.signal.remove_all_listeners();
        }
    }
}

impl fmt::Debug for BodyWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BodyWriter").field(&self.0.outflow.flow.get()).finish()
    }
}
