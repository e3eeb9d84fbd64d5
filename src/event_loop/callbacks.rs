//! How code with no `&mut Loop` at hand, such as a destructor, leaves work for the loop.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

use super::{Code, Domain, Loop};
use crate::util::Key;

/// Code to run once, in the domain that was current when the loop was given it.
pub(super) struct Callback {
    pub domain: Domain,
    pub code: Code,
}

impl Callback {
    pub fn run(self, lp: &mut Loop) {
        lp.protect(self.domain.bind_plain(self.code));
    }
}

/// Callbacks that the loop will call soon. Clones are the same queue.
///
/// ```
/// struct Job(lastcall::CallbackQueue);
///
/// impl Drop for Job {
///     fn drop(&mut self) {
///         self.0.defer(|lp| lp.set_exit_code(3));
///     }
/// }
///
/// let mut lp = lastcall::Loop::new()?;
/// drop(Job(lp.callback_queue().clone()));
/// assert_eq!(lp.run()?.code(), 3);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct CallbackQueue(Rc<Queues>);

/// Its cells are borrowed only to push or pop, never while a callback runs.
#[derive(Default)]
struct Queues {
    callbacks: RefCell<VecDeque<Callback>>,
    flushes: RefCell<VecDeque<Key>>,
    is_shut: Cell<bool>,
    /// Of the running callback. It is kept here because whatever takes callbacks has this queue.
    domain: Cell<Domain>,
}

impl CallbackQueue {
    /// Has the loop call `callback` in its next close-callbacks phase, after the immediates and
    /// before the timers. That keeps the loop alive. If the loop is gone, `callback` is dropped.
    pub fn defer(&self, callback: impl FnOnce(&mut Loop) + 'static) {
        self.defer_boxed(Box::new(callback));
    }

    /// Apart from `defer`, which is compiled again for each closure that it is given.
    fn defer_boxed(&self, code: Code) {
        if !self.0.is_shut.get() {
            self.0.callbacks.borrow_mut().push_back(Callback { domain: self.domain(), code });
        }
    }

    /// The same as [`Loop::domain`].
    pub fn domain(&self) -> Domain {
        let domain = self.0.domain.take();
        self.0.domain.set(domain.clone());
        domain
    }

    pub(super) fn swap_domain(&self, domain: Domain) -> Domain {
        self.0.domain.replace(domain)
    }

    /// Has the loop call the `on_flush` of the source with this key in its next flush phase.
    pub(crate) fn request_flush(&self, source: Key) {
        self.0.flushes.borrow_mut().push_back(source);
    }

    pub(super) fn new() -> CallbackQueue {
        CallbackQueue(Rc::default())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count_callbacks() == 0 && self.count_flushes() == 0
    }

    pub(super) fn count_callbacks(&self) -> usize {
        self.0.callbacks.borrow().len()
    }

    pub(super) fn next_callback(&self) -> Option<Callback> {
        self.0.callbacks.borrow_mut().pop_front()
    }

    pub(super) fn count_flushes(&self) -> usize {
        self.0.flushes.borrow().len()
    }

    pub(super) fn next_flush(&self) -> Option<Key> {
        self.0.flushes.borrow_mut().pop_front()
    }

    pub(super) fn shut(&self) {
        self.0.is_shut.set(true);
        drop(self.0.callbacks.take());
    }
}

impl fmt::Debug for CallbackQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallbackQueue").field("waiting", &self.count_callbacks()).finish()
    }
}
