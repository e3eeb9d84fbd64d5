//! Something that happens once.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

use super::{CallbackQueue, Domain, Loop};

/// The id of a listener given to [`Latch::on_open`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LatchListener(u64);

thread_local! {
    /// Across all latches, so that one's id can never remove another's listener.
    static LISTENERS_ADDED: Cell<u64> = const { Cell::new(0) };
}

type Listener<T> = Box<dyn FnOnce(&mut Loop, T)>;

/// Opens once, with a value, and stays open. Clones are the same latch.
///
/// ```
/// let mut lp = lastcall::Loop::new()?;
/// let loaded = lastcall::wait::Latch::new(lp.callback_queue());
/// loaded.on_open(|lp, code: u8| lp.set_exit_code(code));
/// loaded.open(3);
/// assert_eq!(lp.run()?.code(), 3);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Latch<T = ()>(Rc<Shared<T>>);

struct Shared<T> {
    callbacks: CallbackQueue,
    value: OnceCell<T>,
    /// In the order of their ids, which is the order in which they came.
    listeners: RefCell<VecDeque<(LatchListener, Domain, Listener<T>)>>,
}

impl<T: Clone + 'static> Latch<T> {
    /// A closed latch, whose listeners will run from `callbacks`.
    pub fn new(callbacks: &CallbackQueue) -> Latch<T> {
        let (value, listeners) = Default::default();
        Latch(Rc::new(Shared { callbacks: callbacks.clone(), value, listeners }))
    }

    /// Opens it, unless it is open. The listeners run later, from the loop.
    pub fn open(&self, value: T) {
        if self.0.value.set(value).is_ok() {
            self.tell_listeners();
        }
    }

    /// What it was opened with, if it is open.
    pub fn value(&self) -> Option<&T> {
        self.0.value.get()
    }

    /// Has the loop call `listener` once the latch opens, or soon if it is open already.
    pub fn on_open(&self, listener: impl FnOnce(&mut Loop, T) + 'static) -> LatchListener {
        self.add_listener(Box::new(listener))
    }

    fn add_listener(&self, listener: Listener<T>) -> LatchListener {
        let id = LatchListener(LISTENERS_ADDED.replace(LISTENERS_ADDED.get() + 1));
        let mut listeners = self.0.listeners.borrow_mut();
        if listeners.capacity() == 0 {
            // Most have only one, and every connection has several latches.
            listeners.reserve_exact(1);
        }
        listeners.push_back((id, self.0.callbacks.domain(), listener));
        drop(listeners);
        self.tell_listeners();
        id
    }

    /// Drops a listener that has not run.
    pub fn remove_listener(&self, listener: LatchListener) {
        let place = self.0.listeners.borrow().binary_search_by_key(&listener, |(id, ..)| *id);
        let removed = place.map(|place| self.0.listeners.borrow_mut().remove(place));
        drop(removed); // After the borrow: its captures may use this latch as they go.
    }

    pub(crate) fn remove_all_listeners(&self) {
        drop(self.0.listeners.take());
    }

    pub(super) fn callbacks(&self) -> &CallbackQueue {
        &self.0.callbacks
    }

    pub(super) fn count_listeners(&self) -> usize {
        self.0.listeners.borrow().len()
    }

    fn tell_listeners(&self) {
        let Some(value) = self.value().cloned() else { return };
        let latch = self.clone();
        self.0.callbacks.defer(move |lp| {
            // One at a time, as a listener may remove a later one.
            for _ in 0..latch.count_listeners() {
                let next = latch.0.listeners.borrow_mut().pop_front();
                let Some((_, domain, listener)) = next else { break };
                lp.protect(|lp| domain.bind(listener)(lp, value.clone()));
            }
        });
    }
}

impl<T: fmt::Debug> fmt::Debug for Latch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Latch").field(&self.0.value.get()).finish()
    }
}
