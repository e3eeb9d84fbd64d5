//! The one count of the memory that a server holds for its clients. `docs/limits.md` has the rules.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};

use crate::event_loop::{CallbackQueue, Handle, Loop};
use crate::util::{Key, Moment, Slab};

/// What heads and output may take on top of the setting, so that even a tiny one still serves.
pub(crate) const ALLOWANCE_BYTES: u64 = 256 * 1024;

/// What a connection may read or produce at a time, however full the budget is. It fits a probe.
pub(crate) const SMALLEST_SHARE_BYTES: usize = 2048;

/// Taking a part of what is left, and never all of it, leaves room for many more clients.
const SHARES: u64 = 16;

/// An empty buffer no larger than this is kept for the next use, and is not counted.
const SPARE_BYTES: usize = 512;

/// The memory that one server may hold for its clients: its `MAX_BUFFERED_BYTES`. It comes from
/// [`Responder::budget`](crate::Responder::budget).
pub struct Budget {
    pub(super) limit: u64,
    total: Cell<u64>,
    /// The part of the total that is in unfinished uploads.
    uploads: Cell<u64>,
    /// How many hold each run of shared bytes, in the order of their addresses.
    shared: RefCell<Vec<(*const Vec<u8>, usize)>>,
    /// The most that a request has been refused for since the server last looked.
    refused: Cell<u64>,
    watched: RefCell<Slab<Watched>>,
    pub(crate) callbacks: CallbackQueue,
    server: Handle,
}

/// A charge whose holder can be asked to give it up.
#[derive(Clone)]
pub(crate) struct Watched {
    pub bytes: u64,
    /// Since when its peer has kept it waiting. `NEVER` if it has not.
    pub stalled_since: Moment,
    pub on_stall: Rc<dyn Fn(&mut Loop)>,
}

impl Budget {
    pub(crate) fn new(limit: u64, callbacks: &CallbackQueue, server: Handle) -> Rc<Budget> {
        let (total, uploads, shared, refused, watched) = Default::default();
        Rc::new(Budget {
            limit,
            total,
            uploads,
            shared,
            refused,
            watched,
            callbacks: callbacks.clone(),
            server,
        })
    }

    pub(crate) fn total(&self) -> u64 {
        self.total.get()
    }

    pub(crate) fn room(&self) -> u64 {
        self.limit.saturating_add(ALLOWANCE_BYTES).saturating_sub(self.total())
    }

    /// Whether the bound is reached.
    pub fn is_full(&self) -> bool {
        self.room() == 0
    }

    /// Uploads get none of the allowance.
    pub(crate) fn room_for_uploads(&self) -> u64 {
        self.room().min(self.limit.saturating_sub(self.uploads.get()))
    }

    /// How much one connection may take now, if it would like `most`.
    pub fn share(&self, most: usize) -> usize {
        ((self.room() / SHARES).min(most as u64) as usize).max(SMALLEST_SHARE_BYTES)
    }

    /// The same for a stream, which may hold its bytes for as long as a slow client needs. So streams
    /// share the first half of the budget, and leave the rest to new requests.
    pub(crate) fn share_for_stream(&self, most: usize) -> usize {
        let room = self.room().saturating_sub(self.limit / 2);
        ((room / SHARES).min(most as u64) as usize).max(SMALLEST_SHARE_BYTES)
    }

    /// Counts `bytes` for a new request, or gives `None` if that should be refused with 503. Up to
    /// 2 KiB always fit.
    pub fn reserve(self: &Rc<Self>, bytes: u64) -> Option<Charge> {
        if bytes > SMALLEST_SHARE_BYTES as u64 && bytes > self.room() {
            self.note_refusal(bytes);
            return None;
        }
        let charge = Charge::new(self);
        charge.set(bytes);
        Some(charge)
    }

    pub(crate) fn watched(&self) -> Vec<Watched> {
        self.watched.borrow().iter().map(|(_, it)| it.clone()).collect()
    }

    /// A request has been refused for lack of `bytes`, which stalled clients may be holding.
    pub(crate) fn note_refusal(&self, bytes: u64) {
        self.refused.set(self.refused.get().max(bytes));
        self.callbacks.request_flush(self.server.0);
    }

    pub(crate) fn take_refusal(&self) -> u64 {
        self.refused.take()
    }

    fn change(&self, from: u64, to: u64) {
        let was_full = self.is_full();
        self.total.set(self.total() - from + to);
        if self.is_full() && !was_full {
            // The server makes room in its flush phase.
            self.callbacks.request_flush(self.server.0);
        }
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget").field("limit", &self.limit).field("total", &self.total()).finish()
    }
}

/// What `buffer` counts for. That is all that it has reserved, filled or not.
pub(crate) fn bytes_in(buffer: &Vec<u8>) -> u64 {
    let is_spare = buffer.is_empty() && buffer.capacity() <= SPARE_BYTES;
    if is_spare { 0 } else { buffer.capacity() as u64 }
}

/// Frees a large buffer that has nothing in it.
pub(crate) fn free_if_empty(buffer: &mut Vec<u8>) {
    if buffer.is_empty() && buffer.capacity() > SPARE_BYTES {
        *buffer = Vec::new();
    }
}

/// One holder's part of a [`Budget`], until it is dropped.
///
/// A holder has *stalled* once it has [waited](Self::waits) for its peer for a second, with no byte
/// [moved](Self::moved) in that time. A server that is short of memory closes those that have.
#[derive(Debug)]
pub struct Charge {
    pub(crate) budget: Rc<Budget>,
    bytes: Cell<u64>,
    upload_bytes: Cell<u64>,
    watch: Cell<Option<Key>>,
}

impl Charge {
    /// A charge for nothing yet.
    pub fn new(budget: &Rc<Budget>) -> Charge {
        let (bytes, upload_bytes, watch) = Default::default();
        Charge { budget: budget.clone(), bytes, upload_bytes, watch }
    }

    /// The budget that it is part of.
    pub fn budget(&self) -> &Rc<Budget> {
        &self.budget
    }

    /// What it counts for.
    pub fn bytes(&self) -> u64 {
        self.bytes.get()
    }

    /// Says how much its holder holds.
    pub fn set(&self, bytes: u64) {
        self.budget.change(self.bytes.replace(bytes), bytes);
        self.tell_budget(|it| it.bytes = bytes);
    }

    /// Has the loop call `listener` whenever the holder has stalled and the server needs its memory.
    /// Look once more whether the peer has [moved](Self::moved), and close the holder if it has not.
    pub fn on_stall(&self, listener: impl Fn(&mut Loop) + 'static) {
        let (bytes, on_stall) = (self.bytes(), Rc::new(listener));
        let watched = Watched { bytes, stalled_since: Moment::NEVER, on_stall };
        let key = self.budget.watched.borrow_mut().insert(watched);
        self.watch.replace(Some(key)).and_then(|old| self.budget.watched.borrow_mut().remove(old));
    }

    /// The holder can do no more until its peer sends or takes bytes. An earlier wait goes on.
    pub fn waits(&self, lp: &Loop) {
        self.tell_budget(|it| it.stalled_since = it.stalled_since.min(lp.clock.cached()));
    }

    /// The peer has sent or taken bytes, or is not waited for any more. That ends the wait.
    pub fn moved(&self) {
        self.tell_budget(|it| it.stalled_since = Moment::NEVER);
    }

    fn tell_budget(&self, change: impl FnOnce(&mut Watched)) {
        if let Some(key) = self.watch.get() {
            self.budget.watched.borrow_mut().get_mut(key).map(change);
        }
    }

    /// Like [`set`](Self::set), for an upload.
    pub(crate) fn set_upload(&self, bytes: u64) {
        let uploads = &self.budget.uploads;
        uploads.set(uploads.get() - self.upload_bytes.replace(bytes) + bytes);
        self.set(bytes);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set_upload(0);
        self.watch.get().and_then(|key| self.budget.watched.borrow_mut().remove(key));
    }
}

/// The same for bytes that many may hold. They count once, until the last of these is dropped.
pub(crate) struct SharedCharge {
    budget: Rc<Budget>,
    /// Keeps the address from being used again.
    of: Weak<Vec<u8>>,
    pub bytes: u64,
}

impl SharedCharge {
    pub fn new(budget: &Rc<Budget>, of: &Rc<Vec<u8>>) -> SharedCharge {
        let (mut shared, bytes) = (budget.shared.borrow_mut(), of.capacity() as u64);
        match shared.binary_search_by_key(&Rc::as_ptr(of), |it| it.0) {
            Ok(place) => shared[place].1 += 1,
            Err(place) => {
                shared.insert(place, (Rc::as_ptr(of), 1));
                budget.change(0, bytes);
            }
        }
        SharedCharge { budget: budget.clone(), of: Rc::downgrade(of), bytes }
    }

    pub fn is_for(&self, bytes: &Rc<Vec<u8>>) -> bool {
        self.of.as_ptr() == Rc::as_ptr(bytes)
    }
}

impl Drop for SharedCharge {
    fn drop(&mut self) {
        let mut shared = self.budget.shared.borrow_mut();
        let Ok(place) = shared.binary_search_by_key(&self.of.as_ptr(), |it| it.0) else { return };
        shared[place].1 -= 1;
        if shared[place].1 == 0 {
            shared.remove(place);
            self.budget.change(self.bytes, 0);
        }
    }
}
