//! The one count of the memory that a server holds for its clients. `docs/memory.md` has the rules.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use crate::event_loop::{CallbackQueue, Handle};
use crate::util::Moment;

/// What heads and output may take on top of the setting, so that even a tiny one still serves.
pub(super) const ALLOWANCE_BYTES: u64 = 256 * 1024;

/// What a connection may read or produce at a time, however full the budget is. It fits a probe.
pub(crate) const SMALLEST_SHARE_BYTES: usize = 2048;

/// Taking a part of what is left, and never all of it, leaves room for many more clients.
const SHARES: u64 = 16;

/// An empty buffer no larger than this is kept for the next use, and is not counted.
const SPARE_BYTES: usize = 512;

pub(crate) struct Budget {
    limit: u64,
    total: Cell<u64>,
    /// The part of the total that is in unfinished uploads.
    uploads: Cell<u64>,
    /// How many hold each run of shared bytes, by its address.
    shared: RefCell<BTreeMap<*const Vec<u8>, usize>>,
    /// The most that a request has been refused for since the server last looked.
    refused: Cell<u64>,
    callbacks: CallbackQueue,
    server: Handle,
}

impl Budget {
    pub(super) fn new(limit: u64, callbacks: &CallbackQueue, server: Handle) -> Rc<Budget> {
        let (total, uploads, shared, refused) = Default::default();
        Rc::new(Budget {
            limit,
            total,
            uploads,
            shared,
            refused,
            callbacks: callbacks.clone(),
            server,
        })
    }

    pub fn total(&self) -> u64 {
        self.total.get()
    }

    pub fn room(&self) -> u64 {
        self.limit.saturating_add(ALLOWANCE_BYTES).saturating_sub(self.total())
    }

    pub fn is_full(&self) -> bool {
        self.room() == 0
    }

    /// Uploads get none of the allowance.
    pub fn room_for_uploads(&self) -> u64 {
        self.room().min(self.limit.saturating_sub(self.uploads.get()))
    }

    /// How much one connection may take now, if it would like `most`.
    pub fn share(&self, most: usize) -> usize {
        ((self.room() / SHARES).min(most as u64) as usize).max(SMALLEST_SHARE_BYTES)
    }

    /// A request has been refused for lack of `bytes`, which stalled clients may be holding.
    pub fn note_refusal(&self, bytes: u64) {
        self.refused.set(self.refused.get().max(bytes));
        self.callbacks.request_flush(self.server.0);
    }

    pub(super) fn take_refusal(&self) -> u64 {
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

/// One holder's part of a budget, until it is dropped.
pub(crate) struct Charge {
    pub budget: Rc<Budget>,
    bytes: Cell<u64>,
    upload_bytes: Cell<u64>,
}

impl Charge {
    pub fn new(budget: &Rc<Budget>) -> Charge {
        Charge { budget: budget.clone(), bytes: Cell::new(0), upload_bytes: Cell::new(0) }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.get()
    }

    pub fn set(&self, bytes: u64) {
        self.budget.change(self.bytes.replace(bytes), bytes);
    }

    /// Like [`set`](Self::set), for an upload.
    pub fn set_upload(&self, bytes: u64) {
        let uploads = &self.budget.uploads;
        uploads.set(uploads.get() - self.upload_bytes.replace(bytes) + bytes);
        self.set(bytes);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set_upload(0);
    }
}

/// The same for bytes that many may hold. They count once, until the last of these is dropped.
pub(super) struct SharedCharge {
    budget: Rc<Budget>,
    /// Keeps the address from being used again.
    of: Weak<Vec<u8>>,
    pub bytes: u64,
}

impl SharedCharge {
    pub fn new(budget: &Rc<Budget>, of: &Rc<Vec<u8>>) -> SharedCharge {
        let (mut shared, bytes) = (budget.shared.borrow_mut(), of.capacity() as u64);
        let holders = shared.entry(Rc::as_ptr(of)).or_default();
        *holders += 1;
        if *holders == 1 {
            budget.change(0, bytes);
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
        let holders = shared.entry(self.of.as_ptr()).or_insert(1);
        *holders -= 1;
        if *holders == 0 {
            shared.remove(&self.of.as_ptr());
            self.budget.change(self.bytes, 0);
        }
    }
}

/// How the owner of an upgraded socket takes part, as the server cannot see into its buffers.
pub(crate) struct Holder {
    pub charge: Charge,
    /// Since when the client has kept those bytes waiting. `NEVER` if it has not.
    pub stalled_since: Cell<Moment>,
    /// The socket must close to free them. Its `source` gets a flush in which to see that.
    pub is_evicted: Cell<bool>,
    pub source: Cell<Option<Handle>>,
}

impl Holder {
    pub(super) fn new(budget: &Rc<Budget>) -> Holder {
        let (is_evicted, source) = Default::default();
        Holder {
            charge: Charge::new(budget),
            stalled_since: Moment::NEVER.into(),
            is_evicted,
            source,
        }
    }

    pub(super) fn evict(&self) {
        self.charge.set(0);
        self.is_evicted.set(true);
        self.source.get().inspect(|source| self.charge.budget.callbacks.request_flush(source.0));
    }
}
