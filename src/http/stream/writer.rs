//! A response body that the application pushes over time.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};

use super::KeepOpen;
use crate::event_loop::wait::Latch;
use crate::event_loop::{AbortSignal, Loop};
use crate::http::budget::{Charge, SMALLEST_SHARE_BYTES, SharedCharge, bytes_in, free_if_empty};
use crate::http::outbox::Outbox;
use crate::net::{LargeBody, OutputQueue};
use crate::stream::WriteError;
use crate::util::Key;

/// A write is taken whole while less than this is waiting, and refused otherwise. A server that is
/// short of memory lowers it.
const HIGH_WATER_BYTES: usize = 64 * 1024;

type OnWritable = Box<dyn FnOnce(&mut Loop)>;
type OnServerClose = Box<dyn FnOnce(&mut Loop, &BodyWriter)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::http) enum Flow {
    Open,
    Ended,
    /// By the writer being dropped, or the connection closing.
    Cut,
    /// Likewise, but its client will ask for the rest.
    Interrupted,
}

/// What a writer shares with its connection. No cell is borrowed while application code runs.
pub(in crate::http) struct OutgoingBody {
    outbox: Rc<Outbox>,
    connection: Key,
    waiting: RefCell<OutputQueue>,
    charge: Charge,
    shared_charge: Cell<Option<SharedCharge>>,
    /// `is_writable` has said yes, which must hold even if the budget has filled since.
    has_promised_room: Cell<bool>,
    flow: Cell<Flow>,
    pub may_be_silent: Cell<bool>,
    on_writable: RefCell<Vec<OnWritable>>,
    server_closing: Latch,
    /// The writer, if it counts on hearing of the drain.
    endless: Cell<Weak<Shared>>,
}

impl OutgoingBody {
    pub fn new(outbox: &Rc<Outbox>, connection: Key) -> Rc<OutgoingBody> {
        Rc::new(OutgoingBody {
            outbox: outbox.clone(),
            connection,
            waiting: RefCell::default(),
            charge: Charge::new(&outbox.budget),
            shared_charge: Cell::new(None),
            has_promised_room: Cell::new(false),
            flow: Cell::new(Flow::Open),
            may_be_silent: Cell::new(false),
            on_writable: RefCell::default(),
            server_closing: Latch::new(&outbox.callbacks),
            endless: Cell::default(),
        })
    }

    /// Whether there is something to send, if only the end.
    pub fn has_news(&self) -> bool {
        self.flow.get() != Flow::Open || !self.waiting.borrow().is_empty()
    }

    pub fn held_bytes(&self) -> u64 {
        self.charge.bytes()
    }

    pub fn flow(&self) -> Flow {
        self.flow.get()
    }

    /// Moves the bytes that were copied in to `out`.
    pub fn take_copied(&self, out: &mut Vec<u8>) {
        self.change_waiting(|waiting| {
            out.append(&mut waiting.buffer);
            free_if_empty(&mut waiting.buffer);
        });
        self.wake_writer();
    }

    /// The shared bytes that follow those, if there are any.
    pub fn take_shared(&self) -> Option<LargeBody> {
        self.shared_charge.take();
        self.waiting.borrow_mut().take_large_body()
    }

    fn change_waiting(&self, change: impl FnOnce(&mut OutputQueue)) {
        let mut waiting = self.waiting.borrow_mut();
        change(&mut waiting);
        self.charge.set(bytes_in(&waiting.buffer));
    }

    pub fn tell_of_drain(&self) {
        self.server_closing.open(());
    }

    /// Nothing more will be sent, unless it has already ended.
    pub fn cut(&self) {
        self.close(Flow::Cut);
        // It will never hear of the drain now, so the drain must not wait for it. Later, so that
        // its signal fires first.
        if let Some(shared) = self.endless.take().upgrade() {
            self.outbox.callbacks.defer(|_| BodyWriter(shared).abort());
        }
    }

    fn close(&self, how: Flow) {
        if self.flow.get() == Flow::Open {
            self.flow.set(how);
        }
        self.wake_writer();
        // Its listeners hold the writer, which holds it.
        self.server_closing.remove_all_listeners();
    }

    /// Its connection will send no more of it, though its writer may live on.
    pub fn discard(&self) {
        self.change_waiting(|waiting| *waiting = OutputQueue::default());
        self.shared_charge.take();
        self.cut();
    }

    fn is_full(&self) -> bool {
        let high_water = self.outbox.budget.share(HIGH_WATER_BYTES);
        !self.has_promised_room.get() && !self.waiting.borrow().has_room(high_water)
    }

    fn wake_writer(&self) {
        for callback in self.on_writable.take() {
            self.outbox.callbacks.defer(callback);
        }
    }
}

/// Writes a response's body over time. See [`Responder::stream`](crate::Responder::stream). Clones write the same body.
///
/// Only [`end`](Self::end) completes the body. If the last clone is dropped before that, or the
/// stream is silent for [`Limits::write_timeout`](crate::Limits::write_timeout), the connection
/// closes in a way that shows the client that the body is incomplete.
///
/// A shutdown waits for it, so an endless stream must end from [`on_server_close`](Self::on_server_close).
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
///     body.on_server_close(|_, body| body.end());
/// });
/// ```
#[derive(Clone)]
#[must_use = "a body that is dropped before `end` is cut short"]
pub struct BodyWriter(Rc<Shared>);

struct Shared {
    body: Rc<OutgoingBody>,
    /// Held until the end, as it is what makes the server count the work as in progress.
    responder: Cell<Option<Box<dyn Any>>>,
    signal: AbortSignal,
    keep_open: KeepOpen,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.body.cut();
    }
}

impl BodyWriter {
    pub(in crate::http) fn new(
        body: Rc<OutgoingBody>,
        signal: AbortSignal,
        responder: Box<dyn Any>,
    ) -> BodyWriter {
        let (responder, keep_open) = (Cell::new(Some(responder)), KeepOpen::default());
        BodyWriter(Rc::new(Shared { body, responder, signal, keep_open }))
    }

    /// Queues all of `bytes`, or none of them.
    ///
    /// # Errors
    /// If 64 KiB are already waiting for the client, or less when the server is short of memory, or
    /// if the body is closed. A write that follows a true
    /// [`is_writable`](Self::is_writable) succeeds, whatever its size.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
        self.push(|waiting| waiting.buffer.extend_from_slice(bytes.as_ref()))
    }

    /// Like [`write`](Self::write), but many bodies can queue the same large `bytes` with no copy.
    ///
    /// # Errors
    /// As for `write`.
    pub fn write_shared(&self, bytes: &Rc<Vec<u8>>) -> Result<(), WriteError> {
        if bytes.len() <= SMALLEST_SHARE_BYTES {
            return self.write(&**bytes);
        }
        self.push(|waiting| waiting.end_with(LargeBody::Shared(bytes.clone(), bytes.len())))?;
        let body = &self.0.body;
        body.shared_charge.set(Some(SharedCharge::new(&body.outbox.budget, bytes)));
        Ok(())
    }

    fn push(&self, add: impl FnOnce(&mut OutputQueue)) -> Result<(), WriteError> {
        let body = &self.0.body;
        if !self.is_writable() {
            return Err(if self.is_closed() { WriteError::Closed } else { WriteError::Full });
        }
        if !body.has_news() {
            body.outbox.queue_flush(body.connection);
        }
        body.has_promised_room.set(false);
        body.change_waiting(add);
        Ok(())
    }

    /// Whether a write would be taken now.
    pub fn is_writable(&self) -> bool {
        let is_writable = !self.is_closed() && !self.0.body.is_full();
        self.0.body.has_promised_room.set(is_writable);
        is_writable
    }

    /// Whether the body has ended, or its connection is gone.
    pub fn is_closed(&self) -> bool {
        self.0.body.flow.get() != Flow::Open
    }

    /// Calls `callback` once, when the body is no longer full: it has room, or it has closed.
    pub fn on_writable(&self, callback: impl FnOnce(&mut Loop, &BodyWriter) + 'static) {
        let (body, writer) = (&self.0.body, self.clone());
        let wake = body.outbox.callbacks.domain().bind_plain(move |lp| match writer.is_waiting() {
            // Another clone has used the room in the meantime.
            true => writer.on_writable(callback),
            false => callback(lp, &writer),
        });
        body.on_writable.borrow_mut().push(Box::new(wake));
        if !self.is_waiting() {
            body.wake_writer();
        }
    }

    fn is_waiting(&self) -> bool {
        !self.is_closed() && self.0.body.is_full()
    }

    /// Calls `callback` when the server starts to close, if the body is still open. A finite body
    /// can ignore that and finish.
    ///
    /// A writer with such a callback stops holding back a shutdown once its connection is gone.
    /// Any other holds it back until it is ended or dropped, like a [`Responder`](crate::Responder).
    pub fn on_server_close(&self, callback: impl FnOnce(&mut Loop, &BodyWriter) + 'static) {
        // Weak, so that listening is not what keeps the body open.
        let shared = Rc::downgrade(&self.0);
        self.0.body.endless.set(shared.clone());
        if self.is_closed() {
            return self.0.body.cut();
        }
        self.0.body.server_closing.on_open(move |lp, ()| wind_up(lp, shared, Box::new(callback)));
    }

    /// Puts off [`on_server_close`](Self::on_server_close) until `signal` has fired, so that the body
    /// can report on some work to its end. It does not move a shutdown's deadline: a
    /// [critical section](crate::CriticalSection::signal) does, and has such a signal.
    pub fn keep_open_until(&self, signal: &AbortSignal) {
        self.0.keep_open.until(signal);
    }

    /// For a writer that bounds its own silence. The write timeout then limits only how long the
    /// client may leave output untaken.
    pub(crate) fn allow_silence(&self) {
        self.0.body.may_be_silent.set(true);
    }

    /// The same as [`Responder::signal`](crate::Responder::signal). It also fires if the request was a HEAD.
    pub fn signal(&self) -> AbortSignal {
        self.0.signal.clone()
    }

    /// Completes the body. What has been written is still sent.
    pub fn end(&self) {
        self.close(Flow::Ended);
    }

    /// Closes the body as incomplete, as dropping every clone would. In a shutdown that counts as a
    /// [cut](Loop::report_cut).
    pub fn abort(&self) {
        self.close(Flow::Cut);
    }

    /// Like [`abort`](Self::abort), for a client that is built to come back for the rest, as an
    /// `EventSource` is. It is logged, but is no cut.
    pub fn interrupt(&self) {
        self.close(Flow::Interrupted);
    }

    fn close(&self, how: Flow) {
        self.0.body.close(how);
        drop(self.0.responder.take());
        // It can no longer fire, and a listener that holds this writer would keep both for ever.
        if !self.0.signal.is_aborted() {
            self.0.signal.remove_all_listeners();
        }
    }
}

/// Calls `callback` once nothing keeps the body open, unless it has closed by then.
fn wind_up(lp: &mut Loop, shared: Weak<Shared>, callback: OnServerClose) {
    let Some(writer) = shared.upgrade().map(BodyWriter).filter(|it| !it.is_closed()) else {
        return;
    };
    match writer.0.keep_open.awaited() {
        Some(signal) => _ = signal.on_abort(move |lp, _| wind_up(lp, shared, callback)),
        None => callback(lp, &writer),
    }
}

impl fmt::Debug for BodyWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BodyWriter").field(&self.0.body.flow.get()).finish()
    }
}
