//! The one writable stream, and its other end.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::rc::Rc;

use super::budget::{SMALLEST_SHARE_BYTES, SharedCharge, bytes_in, free_if_empty};
use super::{Budget, Charge, LargeBody, OutputQueue, StreamError};
use crate::event_loop::wait::Latch;
use crate::event_loop::{CallbackQueue, Handle, Loop};

/// A stream is full once this much is waiting. A budget that is short of room lowers it.
const HIGH_WATER_BYTES: usize = 64 * 1024;

type OnWritable = Box<dyn FnOnce(&mut Loop)>;

/// Whether more will be written to a [`Sink`], and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// More may come.
    Open,
    /// What is queued is the last of a whole stream.
    Ended,
    /// Every clone of the writable was dropped. The sink decides whether that makes it whole.
    Dropped,
    /// The stream is incomplete, and must not look whole.
    Aborted,
}

/// Why a [`Writable`] did not take some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WriteError {
    /// The reader has not kept up. Try again from [`Writable::on_writable`].
    Full,
    /// The stream has ended or its reader is gone, or the bytes would exceed its length.
    Closed,
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            WriteError::Full => "what was already written has not been read",
            WriteError::Closed => "the stream is closed",
        })
    }
}

impl std::error::Error for WriteError {}

/// Queues bytes for a reader that takes them at its own pace. Clones are the same stream.
///
/// Dropping the last clone ends a descriptor's stream, and cuts a response's body short.
#[derive(Clone)]
pub struct Writable(Rc<Writer>);

/// What the clones share, and the sink does not keep alive.
struct Writer {
    shared: Rc<Shared>,
    held: Cell<Option<Box<dyn Any>>>,
    /// Another writer owns the stream, so dropping this one does not end it.
    is_lent: bool,
}

/// No cell is borrowed while application code runs.
struct Shared {
    callbacks: CallbackQueue,
    /// Given to `Sink::new`. For a response's body it is `Outbox::queue_flush`.
    wake: Box<dyn Fn()>,
    handle: OnceCell<Handle>,
    queue: RefCell<OutputQueue>,
    /// Only a write sets this, so others that fill the budget never take back a promise of room.
    is_full: Cell<bool>,
    /// What is still to be written, if the length was promised.
    bytes_left: Cell<Option<u64>>,
    charge: OnceCell<Charge>,
    shared_charge: Cell<Option<SharedCharge>>,
    flow: Cell<Flow>,
    on_writable: RefCell<Vec<OnWritable>>,
    closed: Latch<Result<(), Rc<io::Error>>>,
}

impl Writable {
    /// Queues all of `bytes`, or none of them.
    ///
    /// # Errors
    /// If 64 KiB are waiting already, or less when the server is short of memory, or if the stream is
    /// closed. A write that follows a true [`is_writable`](Self::is_writable) is never `Full`,
    /// whatever its size.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
        let bytes = bytes.as_ref();
        self.0.shared.add(bytes.len(), |queue| queue.buffer.extend_from_slice(bytes))
    }

    /// Queues all of `pieces`, even if the stream is full: for a writer with a bound of its own.
    ///
    /// # Errors
    /// If the stream is closed, or [shared](Self::write_shared) bytes are waiting.
    pub fn push(&self, pieces: &[&[u8]]) -> Result<(), WriteError> {
        let (shared, size) = (&self.0.shared, pieces.iter().map(|it| it.len()).sum());
        // Nothing can be added behind shared bytes.
        shared.is_full.set(shared.queue.borrow().shared_bytes().is_some());
        shared.add(size, |OutputQueue { buffer, .. }| {
            if buffer.capacity() - buffer.len() < size {
                // Doubling, as a `Vec` would, could take the server far past its memory budget.
                buffer.reserve_exact(size + buffer.len() / 8);
            }
            pieces.iter().for_each(|piece| buffer.extend_from_slice(piece));
        })?;
        shared.wake_writers();
        Ok(())
    }

    /// Like [`write`](Self::write), but many streams can queue the same large `bytes` with no copy.
    ///
    /// # Errors
    /// As for `write`.
    pub fn write_shared(&self, bytes: &Rc<Vec<u8>>) -> Result<(), WriteError> {
        let (shared, size) = (&self.0.shared, bytes.len());
        if size <= SMALLEST_SHARE_BYTES {
            return self.write(&**bytes);
        }
        shared.add(size, |queue| queue.end_with(LargeBody::Shared(bytes.clone(), size)))?;
        shared.shared_charge.set(self.budget().map(|budget| SharedCharge::new(budget, bytes)));
        Ok(())
    }

    /// Whether a write would be taken now.
    pub fn is_writable(&self) -> bool {
        !self.is_closed() && !self.0.shared.is_full.get()
    }

    /// Whether it has ended, or its reader is gone.
    pub fn is_closed(&self) -> bool {
        self.0.shared.flow.get() != Flow::Open
    }

    /// How many bytes wait for the reader.
    pub fn queued_bytes(&self) -> usize {
        self.0.shared.queue.borrow().len()
    }

    /// Calls `callback` once, when the stream has room or has closed. This is Node's `drain`.
    #[doc(alias = "drain")]
    pub fn on_writable(&self, callback: impl FnOnce(&mut Loop, &Writable) + 'static) {
        let (shared, stream) = (&self.0.shared, self.clone());
        let wake = move |lp: &mut Loop| match stream.0.shared.is_waiting() {
            // Another clone has used the room in the meantime.
            true => stream.on_writable(callback),
            false => callback(lp, &stream),
        };
        shared.on_writable.borrow_mut().push(Box::new(shared.callbacks.domain().bind_plain(wake)));
        shared.wake_writers();
    }

    /// Completes the stream. What has been written is still sent. If that is less than a length that
    /// was promised, the stream is aborted.
    pub fn end(&self) {
        let is_short = self.0.shared.bytes_left.get().is_some_and(|left| left > 0);
        self.0.stop(if is_short { Flow::Aborted } else { Flow::Ended });
    }

    /// Closes the stream as incomplete, unless it has ended. What has been written may still be sent.
    pub fn abort(&self) {
        self.0.stop(Flow::Aborted);
    }

    /// Closes the stream now, even after [`end`](Self::end). What is queued is lost.
    pub fn destroy(&self) {
        self.0.shared.close(match self.queued_bytes() {
            0 => Ok(()),
            lost => Err(io::Error::new(ErrorKind::BrokenPipe, format!("{lost} bytes unwritten"))),
        });
        self.abort();
        (self.0.shared.wake)();
    }

    /// Calls `listener` once the stream has closed: with `Ok` if every byte was taken, and otherwise
    /// with the reason, such as `BrokenPipe` when the reader has gone.
    pub fn on_close(&self, listener: impl FnOnce(&mut Loop, io::Result<()>) + 'static) {
        let closed = &self.0.shared.closed;
        closed.on_open(|lp, result| listener(lp, result.map_err(|it| it.duplicate())));
    }

    /// Stops it from keeping the loop alive, if it has a descriptor of its own.
    pub fn unref(&self, lp: &mut Loop) {
        self.0.shared.handle.get().inspect(|&&handle| lp.unref(handle));
    }

    /// Undoes [`unref`](Self::unref).
    #[doc(alias = "ref")]
    pub fn add_ref(&self, lp: &mut Loop) {
        self.0.shared.handle.get().inspect(|&&handle| lp.add_ref(handle));
    }

    /// Counts what it queues against `budget`, unless it has one. A pipe passes that on.
    pub fn charge_to(&self, budget: &Rc<Budget>) {
        let shared = &self.0.shared;
        shared.charge.get_or_init(|| Charge::new(budget));
        shared.count(&shared.queue.borrow());
    }

    /// The same stream, for someone else to write to. When they have ended it or dropped their last
    /// clone, `token` is dropped, and that is all that their dropping does.
    pub fn lend(&self, token: impl Any) -> Writable {
        let (shared, held) = (self.0.shared.clone(), Cell::new(Some(Box::new(token) as _)));
        Writable(Rc::new(Writer { shared, held, is_lent: true }))
    }

    /// Keeps `value` until the application has ended, aborted or dropped the stream.
    pub(crate) fn hold(&self, value: impl Any) {
        self.0.held.set(Some(Box::new(value)));
    }

    /// A way back to it that does not keep it open.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Writable> + use<> {
        let writer = Rc::downgrade(&self.0);
        move || writer.upgrade().map(Writable)
    }

    pub(super) fn budget(&self) -> Option<&Rc<Budget>> {
        self.0.shared.charge.get().map(Charge::budget)
    }

    /// Never 0: a source that finds the stream full keeps this one small piece, and then waits.
    pub(super) fn room(&self) -> usize {
        self.0.shared.high_water().saturating_sub(self.queued_bytes()).max(SMALLEST_SHARE_BYTES)
    }
}

impl Writer {
    fn stop(&self, how: Flow) {
        self.shared.stop(how);
        drop(self.held.take());
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if !self.is_lent {
            self.stop(Flow::Dropped);
        }
    }
}

impl Shared {
    fn stop(&self, how: Flow) {
        if self.flow.get() == Flow::Open {
            self.flow.set(how);
            self.wake_writers();
            (self.wake)();
        }
    }

    fn add(&self, size: usize, add: impl FnOnce(&mut OutputQueue)) -> Result<(), WriteError> {
        let left = self.bytes_left.get();
        if self.flow.get() != Flow::Open || left.is_some_and(|left| left < size as u64) {
            return Err(WriteError::Closed);
        }
        if self.is_full.get() {
            return Err(WriteError::Full);
        }
        self.bytes_left.set(left.map(|left| left - size as u64));
        let mut queue = self.queue.borrow_mut();
        let was_empty = queue.is_empty();
        add(&mut queue);
        self.count(&queue);
        self.is_full.set(!queue.has_room(self.high_water()));
        drop(queue);
        if was_empty {
            (self.wake)();
        }
        Ok(())
    }

    fn remove<T>(&self, remove: impl FnOnce(&mut OutputQueue) -> T) -> T {
        let mut queue = self.queue.borrow_mut();
        let result = remove(&mut queue);
        free_if_empty(&mut queue.buffer);
        self.count(&queue);
        if queue.shared_bytes().is_none() {
            self.shared_charge.take();
        }
        if self.is_full.get() && queue.has_room(self.high_water()) {
            self.is_full.set(false);
            self.wake_writers();
        }
        result
    }

    fn count(&self, queue: &OutputQueue) {
        self.charge.get().inspect(|charge| charge.set(bytes_in(&queue.buffer)));
    }

    fn high_water(&self) -> usize {
        let budget = self.charge.get().map(Charge::budget);
        budget.map_or(HIGH_WATER_BYTES, |budget| budget.share_for_stream(HIGH_WATER_BYTES))
    }

    fn is_waiting(&self) -> bool {
        self.flow.get() == Flow::Open && self.is_full.get()
    }

    fn wake_writers(&self) {
        if !self.is_waiting() {
            self.on_writable.take().into_iter().for_each(|it| self.callbacks.defer(it));
        }
    }

    /// Only the first result counts.
    fn close(&self, result: io::Result<()>) {
        if self.flow.get() == Flow::Open || !self.queue.borrow().is_empty() {
            self.flow.set(Flow::Aborted);
        }
        self.closed.open(result.map_err(Rc::new));
        self.remove(|queue| *queue = OutputQueue::default());
    }
}

impl fmt::Debug for Writable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Writable").field(&self.0.shared.flow.get()).finish()
    }
}

/// The other end of a [`Writable`], for whoever takes the bytes. Dropping it fails the stream.
pub struct Sink(Rc<Shared>);

impl Sink {
    /// A new stream. `wake` is called when its empty queue gets bytes, and when its writer stops. It
    /// runs inside the application's call, so it must only ask for a later one.
    pub fn new(callbacks: &CallbackQueue, wake: impl Fn() + 'static) -> (Sink, Writable) {
        let shared = Rc::new(Shared {
            callbacks: callbacks.clone(),
            wake: Box::new(wake),
            handle: OnceCell::new(),
            queue: RefCell::default(),
            is_full: Cell::new(false),
            bytes_left: Cell::new(None),
            charge: OnceCell::new(),
            shared_charge: Cell::new(None),
            flow: Cell::new(Flow::Open),
            on_writable: RefCell::default(),
            closed: Latch::new(callbacks),
        });
        (
            Sink(shared.clone()),
            Writable(Rc::new(Writer { shared, held: Cell::new(None), is_lent: false })),
        )
    }

    /// Says what [`Writable::unref`] acts on.
    pub fn set_handle(&self, handle: impl Into<Handle>) {
        self.0.handle.get_or_init(|| handle.into());
    }

    /// Holds the writer to exactly `length` more bytes, if there is one.
    pub fn set_length(&self, length: Option<u64>) {
        self.0.bytes_left.set(length);
    }

    /// Whether more will be written.
    pub fn flow(&self) -> Flow {
        self.0.flow.get()
    }

    /// How many bytes are waiting.
    pub fn queued_bytes(&self) -> usize {
        self.0.queue.borrow().len()
    }

    /// What the queue counts for, if it has a budget.
    pub fn charge(&self) -> Option<&Charge> {
        self.0.charge.get()
    }

    /// Moves all that is waiting to the end of `out`.
    pub fn take(&self, out: &mut Vec<u8>) {
        // Writing to a vector cannot fail.
        let _ = self.with_queue(|queue| queue.write_all_to(out));
    }

    /// Writes until nothing is waiting, or `to` would block. Says whether all has gone, and keeps the
    /// [charge](Self::charge)'s record of progress. `to` must not use this stream.
    ///
    /// # Errors
    /// If `to` fails.
    pub fn write_to(&self, lp: &Loop, to: &mut impl Write) -> io::Result<bool> {
        let before = self.queued_bytes();
        let is_done = match self.with_queue(|queue| queue.write_all_to(to)) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => false,
            result => result.map(|()| true)?,
        };
        self.charge().filter(|_| is_done || self.queued_bytes() < before).inspect(|it| it.moved());
        self.charge().filter(|_| !is_done).inspect(|charge| charge.waits(lp));
        Ok(is_done)
    }

    /// Refuses further writes, as [`Writable::abort`] would. What is waiting can still be taken.
    pub(crate) fn abort(&self) {
        self.0.stop(Flow::Aborted);
    }

    /// Takes no more, and tells [`Writable::on_close`]. Only the first result counts.
    pub fn close(&self, result: io::Result<()>) {
        self.0.close(result);
        self.0.wake_writers();
    }

    /// Whether it has been closed, from here or by [`Writable::destroy`].
    pub fn is_closed(&self) -> bool {
        self.0.closed.is_open()
    }

    /// For taking bytes off the queue with no copy.
    pub(crate) fn with_queue<T>(&self, take: impl FnOnce(&mut OutputQueue) -> T) -> T {
        self.0.remove(take)
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if !self.is_closed() {
            self.close(Err(ErrorKind::BrokenPipe.into()));
        }
    }
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sink").field(&self.flow()).finish()
    }
}
