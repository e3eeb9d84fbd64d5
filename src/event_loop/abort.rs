//! Abort signals: how work learns that nobody wants its result any more.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::latch::{Latch, LatchListener};
use super::{CallbackQueue, Loop, Timer};

/// Why work was called off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AbortReason {
    /// The application asked.
    Cancelled,
    /// A timeout or a request's deadline passed.
    TimedOut,
    /// The peer hung up.
    Disconnected,
    /// The process is shutting down.
    Shutdown,
}

impl fmt::Display for AbortReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            AbortReason::Cancelled => "cancelled",
            AbortReason::TimedOut => "timed out",
            AbortReason::Disconnected => "the peer hung up",
            AbortReason::Shutdown => "shutting down",
        })
    }
}

/// The id of a listener given to [`AbortSignal::on_abort`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AbortListener(LatchListener);

thread_local! {
    static SIGNALS_MADE: Cell<u64> = const { Cell::new(0) };
}

/// A signal made by [`AbortSignal::any`] is a follower, and the signals that can fire it are its
/// leaders. No signal is both, so there are no chains to grow or to walk.
struct State {
    /// Followers fire in the order in which they were made.
    number: u64,
    fired: Latch<AbortReason>,
    /// How many [`AbortSignal`]s there are for it. Leaders and the timer do not count.
    holders: Cell<usize>,
    leaders: RefCell<Vec<Weak<State>>>,
    /// In the order of their numbers.
    followers: RefCell<Vec<Rc<State>>>,
    timer: Cell<Option<Timer>>,
}

impl State {
    fn fire(&self, reason: AbortReason) {
        self.fired.open(reason);
        self.timer.set(None);
        self.leave_leaders();
        self.followers.take().into_iter().for_each(|follower| follower.fire(reason));
    }

    fn follow(self: &Rc<State>, leader: &Rc<State>) {
        if let Err(place) = leader.place_of(self) {
            leader.followers.borrow_mut().insert(place, self.clone());
            self.leaders.borrow_mut().push(Rc::downgrade(leader));
        }
    }

    fn place_of(&self, follower: &State) -> Result<usize, usize> {
        self.followers.borrow().binary_search_by_key(&follower.number, |it| it.number)
    }

    /// The signals whose firing fires this one, which is itself unless it follows others.
    fn origins(self: &Rc<State>) -> Vec<Rc<State>> {
        match &self.leaders.borrow()[..] {
            [] => vec![self.clone()],
            leaders => leaders.iter().filter_map(Weak::upgrade).collect(),
        }
    }

    fn leave_leaders(&self) {
        for leader in self.leaders.take().iter().filter_map(Weak::upgrade) {
            _ = leader.place_of(self).map(|place| leader.followers.borrow_mut().remove(place));
            leader.release_if_unobserved();
        }
    }

    /// Once nobody could notice it firing, whatever would fire it lets go of it.
    fn release_if_unobserved(&self) {
        let is_heard = self.fired.has_listeners() || !self.followers.borrow().is_empty();
        if self.holders.get() > 0 || is_heard {
            return;
        }
        self.leave_leaders();
        if let Some(timer) = self.timer.take() {
            self.fired.callbacks().defer(move |lp| lp.clear_timeout(timer));
        }
    }
}

/// Fires at most once, to say that some work should stop. Clones are the same signal.
pub struct AbortSignal(Rc<State>);

impl AbortSignal {
    fn new(callbacks: &CallbackQueue) -> AbortSignal {
        AbortSignal(Rc::new(State {
            number: SIGNALS_MADE.replace(SIGNALS_MADE.get() + 1),
            fired: Latch::new(callbacks),
            holders: Cell::new(1),
            leaders: RefCell::default(),
            followers: RefCell::default(),
            timer: Cell::new(None),
        }))
    }

    /// A signal that fires after `delay`. Its timer does not keep the loop alive, and is cleared
    /// once nothing holds the signal or listens to it.
    #[track_caller]
    pub fn timeout(lp: &mut Loop, delay: Duration) -> AbortSignal {
        let signal = AbortSignal::new(&lp.callbacks);
        let state = signal.0.clone();
        let timer = lp.set_timeout(delay, move |_| state.fire(AbortReason::TimedOut));
        lp.unref(timer);
        signal.0.timer.set(Some(timer));
        signal
    }

    /// A signal that fires with the first of `signals` to fire, and for the same reason.
    ///
    /// It leaves nothing behind in `signals` once it has fired, or has been dropped with no
    /// listener. A listener is kept for as long as any of them could still fire. So if one lasts
    /// as long as the process, [remove](Self::remove_listener) your listener when its work ends.
    /// Calls, pool jobs and the library's other users of a signal remove their own.
    pub fn any<'a>(lp: &Loop, signals: impl IntoIterator<Item = &'a AbortSignal>) -> AbortSignal {
        let combined = AbortSignal::new(&lp.callbacks);
        for signal in signals {
            if let Some(reason) = signal.reason() {
                combined.0.fire(reason);
                break;
            }
            signal.0.origins().iter().for_each(|leader| combined.0.follow(leader));
        }
        combined
    }

    /// Whether it has fired.
    pub fn is_aborted(&self) -> bool {
        self.0.fired.is_open()
    }

    /// Why it fired, if it has.
    pub fn reason(&self) -> Option<AbortReason> {
        self.0.fired.value().copied()
    }

    /// Has the loop call `listener` once the signal fires, or soon if it already has.
    pub fn on_abort(
        &self,
        listener: impl FnOnce(&mut Loop, AbortReason) + 'static,
    ) -> AbortListener {
        AbortListener(self.0.fired.on_open(listener))
    }

    /// Drops a listener that has not run. Work that ends should do this if the signal outlives it.
    pub fn remove_listener(&self, listener: AbortListener) {
        self.0.fired.remove_listener(listener.0);
    }

    pub(crate) fn remove_all_listeners(&self) {
        self.0.fired.remove_all_listeners();
    }
}

impl Clone for AbortSignal {
    fn clone(&self) -> AbortSignal {
        self.0.holders.set(self.0.holders.get() + 1);
        AbortSignal(self.0.clone())
    }
}

impl Drop for AbortSignal {
    fn drop(&mut self) {
        self.0.holders.set(self.0.holders.get() - 1);
        self.0.release_if_unobserved();
    }
}

impl fmt::Debug for AbortSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortSignal").field("reason", &self.reason()).finish()
    }
}

/// Fires an [`AbortSignal`]. Keep the controller, and hand the signal to the work.
#[derive(Clone, Debug)]
pub struct AbortController(AbortSignal);

impl AbortController {
    /// A controller whose signal has not fired.
    pub fn new(lp: &Loop) -> AbortController {
        AbortController::with_queue(&lp.callbacks)
    }

    pub(crate) fn with_queue(callbacks: &CallbackQueue) -> AbortController {
        AbortController(AbortSignal::new(callbacks))
    }

    /// The signal that it fires.
    pub fn signal(&self) -> AbortSignal {
        self.0.clone()
    }

    /// Fires the signal, unless it has fired. The listeners run later, from the loop.
    pub fn abort(&self, reason: AbortReason) {
        self.0.0.fire(reason);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loop_and_signal() -> (Loop, AbortSignal) {
        let lp = Loop::with_manual_clock().unwrap();
        let signal = AbortSignal::new(&lp.callbacks);
        (lp, signal)
    }

    #[test]
    fn a_use_that_is_dropped_leaves_no_follower_and_no_timer() {
        let (mut lp, lasting) = loop_and_signal();
        let timeout = AbortSignal::timeout(&mut lp, Duration::from_secs(3600));
        let both = AbortSignal::any(&lp, [&lasting, &timeout]);
        both.remove_listener(both.on_abort(|_, _| {}));
        drop((timeout, both));
        lp.run().unwrap();
        assert!(lasting.0.followers.borrow().is_empty());
        assert_eq!(lp.poll_timeout(), None);
    }

    #[test]
    fn nor_does_one_that_fires_with_its_listener_in_place() {
        let (lp, lasting) = loop_and_signal();
        let request = AbortController::new(&lp);
        AbortSignal::any(&lp, [&lasting, &request.signal()]).on_abort(|_, _| {});
        request.abort(AbortReason::Cancelled);
        assert!(lasting.0.followers.borrow().is_empty());
    }

    #[test]
    fn a_signal_that_is_combined_again_and_again_does_not_grow() {
        let (lp, lasting) = loop_and_signal();
        let mut last = lasting.clone();
        for _ in 0..1000 {
            last = AbortSignal::any(&lp, [&last, &lasting, &AbortSignal::new(&lp.callbacks)]);
        }
        assert_eq!((lasting.0.followers.borrow().len(), last.0.leaders.borrow().len()), (1, 2));
    }
}
