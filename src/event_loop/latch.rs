//! Something that happens once.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use super::{CallbackQueue, Domain, Loop};

/// The id of a listener given to [`Latch::on_open`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LatchListener(u64);

thread_local! {
    /// Across all latches, so that one's id can never remove another's listener.
    static LISTENERS_ADDED: Cell<u64> = const { Cell::new(0) };
}

type Listener = Box<dyn FnOnce(&mut Loop, &dyn Any)>;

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
pub struct Latch<T = ()>(Rc<Shared>, PhantomData<T>);

/// It does not know the type of the value, so a program has one copy of its code for all latches.
struct Shared {
    callbacks: CallbackQueue,
    value: OnceCell<Box<dyn Any>>,
    /// In the order of their ids, which is the order in which they came.
    listeners: RefCell<VecDeque<(LatchListener, Domain, Listener)>>,
}

impl<T: Clone + 'static> Latch<T> {
    /// A closed latch, whose listeners will run from `callbacks`.
    pub fn new(callbacks: &CallbackQueue) -> Latch<T> {
        Latch(Shared::new(callbacks), PhantomData)
    }

    /// Opens it, unless it is open. The listeners run later, from the loop.
    pub fn open(&self, value: T) {
        if !self.is_open() {
            self.0.value.get_or_init(|| Box::new(value));
            self.0.tell_listeners();
        }
    }

    /// Whether it has been opened.
    pub fn is_open(&self) -> bool {
        self.0.value.get().is_some()
    }

    /// What it was opened with, if it is open.
    pub fn value(&self) -> Option<&T> {
        self.0.value.get()?.downcast_ref()
    }

    /// Has the loop call `listener` once the latch opens, or soon if it is open already.
    pub fn on_open(&self, listener: impl FnOnce(&mut Loop, T) + 'static) -> LatchListener {
        self.0.add_listener(Box::new(|lp, value| {
            if let Some(value) = value.downcast_ref::<T>() {
                listener(lp, value.clone());
            }
        }))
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

    pub(super) fn has_listeners(&self) -> bool {
        !self.0.listeners.borrow().is_empty()
    }
}

impl Shared {
    fn new(callbacks: &CallbackQueue) -> Rc<Shared> {
        let (value, listeners) = Default::default();
        Rc::new(Shared { callbacks: callbacks.clone(), value, listeners })
    }

    fn add_listener(self: &Rc<Self>, listener: Listener) -> LatchListener {
        let id = LatchListener(LISTENERS_ADDED.replace(LISTENERS_ADDED.get() + 1));
        let mut listeners = self.listeners.borrow_mut();
        if listeners.capacity() == 0 {
            // Most have only one, and every connection has several latches.
            listeners.reserve_exact(1);
        }
        listeners.push_back((id, self.callbacks.domain(), listener));
        drop(listeners);
        self.tell_listeners();
        id
    }

    fn tell_listeners(self: &Rc<Self>) {
        if self.value.get().is_some() && !self.listeners.borrow().is_empty() {
            let latch = self.clone();
            self.callbacks.defer(move |lp| latch.call_listeners(lp));
        }
    }

    /// One at a time, as a listener may remove a later one.
    fn call_listeners(&self, lp: &mut Loop) {
        let count = self.listeners.borrow().len();
        for _ in 0..count {
            let next = self.listeners.borrow_mut().pop_front();
            let (Some((_, domain, listener)), Some(value)) = (next, self.value.get()) else {
                break;
            };
            lp.protect(|lp| domain.bind(listener)(lp, &**value));
        }
    }
}

impl<T> fmt::Debug for Latch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Latch").field("is_open", &self.0.value.get().is_some()).finish()
    }
}
