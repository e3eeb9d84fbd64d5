//! Waiting for a turn, within bounds.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use super::{AbortListener, AbortReason, AbortSignal, Domain, Loop, Timer};

/// Why something left a [`WaitQueue`] without its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitError {
    /// The queue had no room.
    Full,
    /// The queue's timeout passed.
    TimedOut,
    /// Its signal fired.
    Aborted(AbortReason),
}

/// A first-come, first-served queue with a bound on its length and on each wait. Clones are the
/// same queue. Whatever waits in it keeps the loop alive.
///
/// ```
/// use std::time::Duration;
/// use lastcall::wait::{WaitError, WaitQueue};
///
/// let mut lp = lastcall::Loop::with_manual_clock()?;
/// let queue = WaitQueue::new("a wait for the printer", 8, Duration::from_secs(1));
/// queue.push(&mut lp, "first", None, |_, _, _| unreachable!());
/// queue.push(&mut lp, "second", None, |_, _, why| assert_eq!(why, WaitError::TimedOut));
/// assert_eq!(queue.pop(&mut lp), Some("first"));
/// assert_eq!(lp.run()?.code(), 0);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct WaitQueue<T>(Rc<Shared<T>>);

/// No cell is borrowed while application code runs.
struct Shared<T> {
    label: String,
    capacity: usize,
    timeout: Duration,
    /// Each with the number that it got as it joined. Boxed, so that leaving the middle moves little.
    waiters: RefCell<VecDeque<(u64, Box<Waiter<T>>)>>,
    next_number: Cell<u64>,
}

type OnFailure<T> = Box<dyn FnOnce(&mut Loop, T, WaitError)>;

struct Waiter<T> {
    item: T,
    on_failure: OnFailure<T>,
    timer: Timer,
    domain: Domain,
    abort: Option<(AbortSignal, AbortListener)>,
}

impl<T: 'static> WaitQueue<T> {
    /// An empty queue. `label` names each wait among the loop's [handles](Loop::active_handles).
    pub fn new(label: impl Into<String>, capacity: usize, timeout: Duration) -> WaitQueue<T> {
        let (label, (waiters, next_number)) = (label.into(), Default::default());
        WaitQueue(Rc::new(Shared { label, capacity, timeout, waiters, next_number }))
    }

    /// Adds `item` at the back. If there is no room, or the timeout passes or `signal` fires before
    /// it is [popped](Self::pop), the loop gives it to `on_failure` instead.
    pub fn push(
        &self,
        lp: &mut Loop,
        item: T,
        signal: Option<&AbortSignal>,
        on_failure: impl FnOnce(&mut Loop, T, WaitError) + 'static,
    ) {
        self.push_within(lp, self.0.timeout, item, signal, on_failure);
    }

    /// Like [`push`](Self::push), for an item that must give up sooner than the queue's timeout.
    pub fn push_within(
        &self,
        lp: &mut Loop,
        timeout: Duration,
        item: T,
        signal: Option<&AbortSignal>,
        on_failure: impl FnOnce(&mut Loop, T, WaitError) + 'static,
    ) {
        if self.is_full() {
            return lp.callback_queue().defer(|lp| on_failure(lp, item, WaitError::Full));
        }
        let number = self.0.next_number.replace(self.0.next_number.get() + 1);
        let queue = self.clone();
        let timer =
            lp.set_timeout(timeout.min(self.0.timeout), move |lp| queue.give_up(lp, number));
        lp.set_label(timer, self.0.label.clone());
        // Weak, as the queue holds the signal that holds this listener.
        let queue = Rc::downgrade(&self.0);
        let give_up = move |lp: &mut Loop, _| {
            queue.upgrade().map(WaitQueue).inspect(|queue| queue.give_up(lp, number));
        };
        let abort = signal.map(|signal| (signal.clone(), signal.on_abort(give_up)));
        let waiter =
            Waiter { item, on_failure: Box::new(on_failure), timer, abort, domain: lp.domain() };
        self.0.waiters.borrow_mut().push_back((number, Box::new(waiter)));
    }

    /// Takes out the item that has waited longest.
    pub fn pop(&self, lp: &mut Loop) -> Option<T> {
        loop {
            let (_, waiter) = self.0.waiters.borrow_mut().pop_front()?;
            // A signal's listeners run a little after it fires.
            match waiter.stop_waiting(lp) {
                None => return Some(waiter.item),
                Some(reason) => waiter.fail(lp, WaitError::Aborted(reason)),
            }
        }
    }

    /// How many items wait.
    pub fn len(&self) -> usize {
        self.0.waiters.borrow().len()
    }

    /// Whether none does.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a [`push`](Self::push) would fail at once.
    pub fn is_full(&self) -> bool {
        self.len() >= self.0.capacity
    }

    fn give_up(&self, lp: &mut Loop, number: u64) {
        let Ok(place) = self.0.waiters.borrow().binary_search_by_key(&number, |it| it.0) else {
            return;
        };
        let Some((_, waiter)) = self.0.waiters.borrow_mut().remove(place) else { return };
        let why = waiter.stop_waiting(lp).map_or(WaitError::TimedOut, WaitError::Aborted);
        (waiter.on_failure)(lp, waiter.item, why);
    }
}

impl<T: 'static> Waiter<T> {
    /// Returns why its signal has fired, if it has.
    fn stop_waiting(&self, lp: &mut Loop) -> Option<AbortReason> {
        lp.clear_timeout(self.timer);
        let (signal, listener) = self.abort.as_ref()?;
        signal.remove_listener(*listener);
        signal.reason()
    }

    fn fail(self, lp: &Loop, why: WaitError) {
        let on_failure = move |lp: &mut Loop| (self.on_failure)(lp, self.item, why);
        lp.callback_queue().defer(self.domain.bind_plain(on_failure));
    }
}

impl<T> Clone for WaitQueue<T> {
    fn clone(&self) -> Self {
        WaitQueue(self.0.clone())
    }
}

impl<T> fmt::Debug for WaitQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WaitQueue").field(&self.0.label).finish()
    }
}
