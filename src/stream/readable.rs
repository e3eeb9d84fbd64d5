//! The one readable stream, its other end, and `pipe`.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::{fmt, io, mem};

use super::{Budget, Charge, StreamError, Writable};
use crate::event_loop::wait::Latch;
use crate::event_loop::{CallbackQueue, Handle, Loop};

/// It takes what it has used off the front of the bytes. It is given none once, if a whole stream
/// ends in the middle of a line.
type Listener<E> = Box<dyn FnMut(&mut Loop, &Readable<E>, &mut &[u8])>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Demand {
    /// Nothing is read until someone listens, so no byte is missed.
    Unheard,
    Heard,
    /// The bytes are read all the same, and thrown away.
    Discarding,
    /// The application has ended the stream.
    Destroyed,
}

/// Gives a listener bytes as they come. Clones are the same stream.
///
/// Nothing is read until it has a listener, or while it is paused, so whoever sends the bytes has
/// to wait. If it has no listener, dropping the last clone [destroys](Self::destroy) it.
pub struct Readable<E: StreamError = io::Error>(Rc<Shared<E>>);

/// No cell is borrowed while application code runs.
struct Shared<E: StreamError> {
    callbacks: CallbackQueue,
    /// Given to `Feed::new`. It asks the loop to call the source, such as a call or a connection.
    wake: Box<dyn Fn()>,
    handle: OnceCell<Handle>,
    must_end: Cell<bool>,
    may_break_off: Cell<bool>,
    /// Its listener has the start of a line, and waits for the rest.
    is_in_line: Cell<bool>,
    listener: Cell<Option<Listener<E>>>,
    demand: Cell<Demand>,
    /// By this a pipe knows whether it has had the stream to its end.
    demand_changes: Cell<u64>,
    is_paused: Cell<bool>,
    /// Where it is piped to, and whether it waits for that to have room.
    destination: RefCell<Option<Writable>>,
    is_blocked: Cell<bool>,
    /// What was pushed while it did not flow.
    unread: RefCell<Vec<u8>>,
    charge: OnceCell<Charge>,
    /// The feed has ended well, and the stream will once `unread` is empty.
    is_complete: Cell<bool>,
    ended: Latch<Result<(), Rc<E>>>,
}

impl<E: StreamError> Readable<E> {
    /// Calls `listener` with each piece, in place of any earlier listener or pipe.
    pub fn on_data(&self, mut listener: impl FnMut(&mut Loop, &Readable<E>, &[u8]) + 'static) {
        self.listen(move |lp, stream, data| {
            if !data.is_empty() {
                listener(lp, stream, mem::take(data));
            }
        });
    }

    /// Calls `listener` once: with `Ok` after the last piece, or with the reason why the stream is
    /// incomplete. Only a request's body starts to flow for this listener alone.
    pub fn on_end(&self, listener: impl FnOnce(&mut Loop, Result<(), E>) + 'static) {
        self.0.ended.on_open(|lp, ended| listener(lp, ended.map_err(|it| it.duplicate())));
        if self.0.must_end.get() && self.0.demand.get() == Demand::Unheard {
            self.set_demand(Demand::Discarding);
        }
    }

    /// Writes all that comes to `to`, and reads no more than that has room for. The end of this
    /// stream [ends](Writable::end) `to`, and a failure [aborts](Writable::abort) it. If `to` closes
    /// first, this stream is [destroyed](Self::destroy). If another listener takes the pipe's place,
    /// `to` has missed bytes, so the end aborts it.
    pub fn pipe(&self, to: &Writable) {
        self.pipe_with(to, |_, to, data| {
            // It is not full, so it is closed or has been given more than its length.
            to.write(data).unwrap_or_else(|_| to.abort());
        });
        let (from, to, changes) = (self.clone(), to.clone(), self.0.demand_changes.get());
        let is_wanted = matches!(self.0.demand.get(), Demand::Unheard | Demand::Heard);
        self.on_end(move |_, ended| match ended {
            Ok(()) if is_wanted && from.0.demand_changes.get() == changes => to.end(),
            _ => to.abort(),
        });
    }

    /// Like [`pipe`](Self::pipe), but `write` passes each piece on, and ending `to` is left to you.
    /// It is called only while `to` is not full.
    pub fn pipe_with(
        &self,
        to: &Writable,
        mut write: impl FnMut(&mut Loop, &Writable, &[u8]) + 'static,
    ) {
        // Bytes that are held for a client count, whichever way they go.
        self.0.charge.get().inspect(|it| to.charge_to(it.budget()));
        to.budget().inspect(|it| self.charge_to(it));
        let destination = to.clone();
        self.on_data(move |lp, _, data| write(lp, &destination, data));
        if !self.has_ended() {
            self.0.destination.replace(Some(to.clone()));
            self.heed_destination();
            let from = Rc::downgrade(&self.0);
            to.on_close(move |_, _| _ = from.upgrade().map(|it| Readable(it).heed_destination()));
        }
    }

    /// Stops the pieces at once, and with them whoever sends the bytes.
    pub fn pause(&self) {
        self.0.is_paused.set(true);
        (self.0.wake)();
    }

    /// Lets the pieces flow again.
    pub fn resume(&self) {
        self.0.is_paused.set(false);
        self.flow_soon();
    }

    /// Ends the stream now, and closes its source. What is unread is lost. A request's body cannot
    /// be closed, so the rest of that is read and thrown away.
    pub fn destroy(&self) {
        if self.0.must_end.get() {
            return self.discard();
        }
        if !self.has_ended() {
            drop(self.0.listener.take());
            self.0.is_in_line.set(false);
            self.finish(Ok(()));
            self.set_demand(Demand::Destroyed);
        }
    }

    /// Whether the last piece has been given, or the stream has failed or been destroyed.
    pub fn has_ended(&self) -> bool {
        self.0.ended.is_open()
    }

    /// Stops it from keeping the loop alive, if it has a descriptor of its own.
    pub fn unref(&self, lp: &mut Loop) {
        self.0.handle.get().inspect(|&&handle| lp.unref(handle));
    }

    /// Undoes [`unref`](Self::unref).
    #[doc(alias = "ref")]
    pub fn add_ref(&self, lp: &mut Loop) {
        self.0.handle.get().inspect(|&&handle| lp.add_ref(handle));
    }

    /// Counts what it holds against `budget`, unless it has one. A pipe passes that on.
    pub fn charge_to(&self, budget: &Rc<Budget>) {
        self.0.charge.get_or_init(|| Charge::new(budget));
    }

    /// Reads the stream to its end and keeps nothing, unless it has a listener.
    pub fn discard_if_unheard(&self) {
        if self.0.demand.get() == Demand::Unheard {
            self.discard();
        }
    }

    /// The queue of the loop that it is on.
    pub fn callback_queue(&self) -> &CallbackQueue {
        &self.0.callbacks
    }

    pub(super) fn listen(&self, mut call: impl FnMut(&mut Loop, &Self, &mut &[u8]) + 'static) {
        if self.has_ended() {
            return;
        }
        let domain = self.0.callbacks.domain();
        self.0.listener.set(Some(Box::new(move |lp, stream, data| {
            domain.enter(lp);
            call(lp, stream, data);
        })));
        self.set_demand(Demand::Heard);
    }

    /// For `on_line`: whether it is in the middle of one.
    pub(super) fn set_in_line(&self, is_in_line: bool) {
        self.0.is_in_line.set(is_in_line);
    }

    pub(super) fn may_break_off(&self) -> bool {
        self.0.may_break_off.get()
    }

    pub(super) fn budget(&self) -> Option<&Rc<Budget>> {
        self.0.charge.get().map(Charge::budget)
    }

    fn discard(&self) {
        drop(self.0.listener.take());
        self.0.is_paused.set(false);
        self.set_demand(Demand::Discarding);
    }

    fn set_demand(&self, demand: Demand) {
        self.0.demand.set(demand);
        self.0.is_in_line.set(false);
        self.0.demand_changes.set(self.0.demand_changes.get() + 1);
        self.0.is_blocked.set(false);
        drop(self.0.destination.take());
        self.flow_soon();
    }

    /// Whether it has a listener or a pipe, and more may come for that.
    pub fn is_heard(&self) -> bool {
        self.0.demand.get() == Demand::Heard && !self.has_ended()
    }

    /// Whether it is being read: it is not paused, and does not wait for a listener or a pipe.
    pub fn is_flowing(&self) -> bool {
        let is_held = self.0.is_paused.get() || self.0.is_blocked.get();
        self.0.demand.get() != Demand::Unheard && !is_held && !self.has_ended()
    }

    /// This is back-pressure: it blocks while the destination is full, and gives up once that has closed.
    fn heed_destination(&self) {
        let Some(to) = self.0.destination.borrow().clone() else { return };
        if to.is_closed() {
            self.destroy();
        } else if !to.is_writable() && !self.0.is_blocked.replace(true) {
            (self.0.wake)();
            let stream = self.clone();
            to.on_writable(move |_, _| {
                stream.0.is_blocked.set(false);
                stream.heed_destination();
                stream.flow_soon();
            });
        }
    }

    /// Only the loop calls listeners. The source goes on once nothing is left over.
    fn flow_soon(&self) {
        if self.0.unread.borrow().is_empty() {
            return (self.0.wake)();
        }
        let stream = self.clone();
        self.0.callbacks.defer(move |lp| {
            stream.deliver(lp, &stream.0.unread.take());
            (stream.0.wake)();
        });
    }

    /// Keeps what the listener is not ready for. Says whether it returned, rather than panicked.
    fn deliver(&self, lp: &mut Loop, mut data: &[u8]) -> bool {
        let mut has_returned = true;
        self.heed_destination();
        while !data.is_empty() && self.is_flowing() && self.0.unread.borrow().is_empty() {
            has_returned &= self.call_listener(lp, &mut data);
            self.heed_destination();
        }
        if !self.has_ended() {
            self.0.unread.borrow_mut().extend_from_slice(data);
            self.0.charge.get().inspect(|it| it.set(self.0.unread.borrow().capacity() as u64));
        }
        if self.0.is_complete.get() && self.0.unread.borrow().is_empty() {
            self.finish(Ok(()));
        }
        has_returned
    }

    fn call_listener(&self, lp: &mut Loop, data: &mut &[u8]) -> bool {
        let Some(mut listener) = self.0.listener.take() else {
            *data = &[];
            return true;
        };
        let has_returned = lp.protect(|lp| listener(lp, self, data)).is_some();
        if !has_returned {
            // Closing could kill a child process with SIGPIPE, and not reading would block it.
            self.discard();
            drop(listener);
            self.destroy_if_abandoned(1);
        } else if self.is_heard() {
            // The listener may have put another in its place.
            self.0.listener.set(self.0.listener.take().or(Some(listener)));
        }
        has_returned
    }

    /// If nobody listens, and nobody can. `ours` is how many clones are not the application's.
    fn destroy_if_abandoned(&self, ours: usize) {
        let is_unwanted = self.0.demand.get() != Demand::Heard && !self.0.must_end.get();
        if Rc::strong_count(&self.0) == ours && is_unwanted {
            self.destroy();
        }
    }

    /// Only the first result counts.
    pub(super) fn finish(&self, mut result: Result<(), E>) {
        let has_last_line = result.is_ok() && self.0.is_in_line.get();
        if has_last_line && self.0.may_break_off.get() {
            result = Err(E::because("the stream ended in the middle of a line"));
        }
        if let Some(mut listener) =
            self.0.listener.take().filter(|_| has_last_line && result.is_ok())
        {
            let stream = self.clone();
            self.0.callbacks.defer(move |lp| listener(lp, &stream, &mut &[][..]));
        }
        self.0.ended.open(result.map_err(Rc::new));
        drop((self.0.destination.take(), self.0.unread.take()));
        self.0.charge.get().inspect(|it| it.set(0));
    }
}

impl<E: StreamError> Clone for Readable<E> {
    fn clone(&self) -> Self {
        Readable(self.0.clone())
    }
}

impl<E: StreamError> From<&Readable<E>> for Readable<E> {
    fn from(stream: &Readable<E>) -> Readable<E> {
        stream.clone()
    }
}

impl<E: StreamError> Drop for Readable<E> {
    fn drop(&mut self) {
        // This one, and the feed's.
        self.destroy_if_abandoned(2);
    }
}

impl<E: StreamError> fmt::Debug for Readable<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Readable").field("is_flowing", &self.is_flowing()).finish()
    }
}

/// The other end of a [`Readable`], for whoever has the bytes. Dropping it fails the stream.
#[derive(Debug)]
pub struct Feed<E: StreamError = io::Error>(Readable<E>);

impl<E: StreamError> Feed<E> {
    /// A new stream. `wake` is called when [`room`](Self::room) or [`is_closed`](Self::is_closed) may
    /// have changed. It runs inside the application's call, so it must only ask for a later one.
    pub fn new(callbacks: &CallbackQueue, wake: impl Fn() + 'static) -> (Feed<E>, Readable<E>) {
        let stream = Readable(Rc::new(Shared {
            callbacks: callbacks.clone(),
            wake: Box::new(wake),
            handle: OnceCell::new(),
            must_end: Cell::new(false),
            may_break_off: Cell::new(false),
            is_in_line: Cell::new(false),
            listener: Cell::new(None),
            demand: Cell::new(Demand::Unheard),
            demand_changes: Cell::new(0),
            is_paused: Cell::new(false),
            destination: RefCell::new(None),
            is_blocked: Cell::new(false),
            unread: RefCell::default(),
            charge: OnceCell::new(),
            is_complete: Cell::new(false),
            ended: Latch::new(callbacks),
        }));
        (Feed(stream.clone()), stream)
    }

    /// Says what [`Readable::unref`] acts on.
    pub fn set_handle(&self, handle: impl Into<Handle>) {
        self.0.0.handle.get_or_init(|| handle.into());
    }

    /// For a source that cannot be closed, such as a request's body. If its pieces are not wanted,
    /// they are thrown away, and the application still hears how it ended.
    pub fn read_to_end(&self) {
        self.0.0.must_end.set(true);
    }

    /// For a source such as a socket, whose end looks the same whether its peer has finished or died.
    /// There a [line](Readable::on_line) counts only once it has its ending.
    pub fn may_break_off(&self) {
        self.0.0.may_break_off.set(true);
    }

    /// Whether the application wants bytes now.
    pub fn is_flowing(&self) -> bool {
        self.0.is_flowing() && self.0.0.unread.borrow().is_empty()
    }

    /// How much to read now, up to `most`. At 0, wait to be woken.
    pub fn room(&self, most: usize) -> usize {
        let Feed(stream) = self;
        if !self.is_flowing() {
            return 0;
        }
        match (&*stream.0.destination.borrow(), stream.0.charge.get()) {
            (Some(to), _) => to.room().min(most),
            (None, Some(charge)) => charge.budget().share_for_stream(most).min(most),
            (None, None) => most,
        }
    }

    /// Gives `data` to the listener, or keeps it while the stream does not flow. Call it from the
    /// loop. It returns false if the listener panicked.
    pub fn push(&self, lp: &mut Loop, data: &[u8]) -> bool {
        self.0.deliver(lp, data)
    }

    /// Ends the stream: after all that was pushed, or with an error at once.
    pub fn end(&self, result: Result<(), E>) {
        let Feed(stream) = self;
        if !stream.0.is_complete.replace(true)
            && (result.is_err() || stream.0.unread.borrow().is_empty())
        {
            stream.finish(result);
        }
    }

    /// Whether the stream has ended or been destroyed, so that the source can be closed.
    pub fn is_closed(&self) -> bool {
        self.0.has_ended()
    }
}

impl<E: StreamError> Drop for Feed<E> {
    fn drop(&mut self) {
        if !self.0.0.is_complete.get() && !self.is_closed() {
            self.end(Err(E::cut_short()));
        }
    }
}
