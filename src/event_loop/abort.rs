//! Abort signals: how work learns that nobody wants its result any more.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use super::latch::{Latch, LatchListener};
use super::{CallbackQueue, Loop};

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

struct State {
    fired: Latch<AbortReason>,
    /// The signals that [`AbortSignal::any`] has made from this one.
    followers: RefCell<Vec<AbortSignal>>,
    /// How many signals have this one among their followers.
    leaders: Cell<usize>,
}

impl Drop for State {
    fn drop(&mut self) {
        for follower in self.followers.get_mut() {
            follower.0.leaders.set(follower.0.leaders.get() - 1);
        }
    }
}

/// Fires at most once, to say that some work should stop. Clones are the same signal.
#[derive(Clone)]
pub struct AbortSignal(Rc<State>);

impl AbortSignal {
    fn new(callbacks: &CallbackQueue) -> AbortSignal {
        AbortSignal(Rc::new(State {
            fired: Latch::new(callbacks),
            followers: RefCell::default(),
            leaders: Cell::new(0),
        }))
    }

    /// A signal that fires after `delay`. Its timer does not keep the loop alive.
    #[track_caller]
    pub fn timeout(lp: &mut Loop, delay: Duration) -> AbortSignal {
        let signal = AbortSignal::new(&lp.callbacks);
        let fired = signal.clone();
        let timer = lp.set_timeout(delay, move |_| fired.fire(AbortReason::TimedOut));
        lp.unref(timer);
        signal
    }

    /// A signal that fires with the first of `signals` to fire, and for the same reason.
    pub fn any<'a>(lp: &Loop, signals: impl IntoIterator<Item = &'a AbortSignal>) -> AbortSignal {
        let combined = AbortSignal::new(&lp.callbacks);
        for leader in signals {
            match leader.reason() {
                Some(reason) => combined.fire(reason),
                None => leader.lead(&combined),
            }
        }
        combined
    }

    /// Whether it has fired.
    pub fn is_aborted(&self) -> bool {
        self.reason().is_some()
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

    fn fire(&self, reason: AbortReason) {
        self.0.fired.open(reason);
        for follower in self.0.followers.take() {
            follower.fire(reason);
        }
    }

    fn lead(&self, follower: &AbortSignal) {
        let mut followers = self.0.followers.take();
        // A signal that lasts as long as the process may lead one per request. Sweeping only when
        // the list is about to grow keeps that both bounded and cheap.
        if followers.len() == followers.capacity() {
            followers.retain(AbortSignal::stays_a_follower);
            followers.reserve(followers.len());
        }
        follower.0.leaders.set(follower.0.leaders.get() + 1);
        followers.push(follower.clone());
        self.0.followers.replace(followers);
    }

    /// A follower is let go once nobody could notice it firing.
    fn stays_a_follower(&self) -> bool {
        let is_held = Rc::strong_count(&self.0) > self.0.leaders.get();
        let is_heard = || self.0.fired.count_listeners() > 0 || self.keeps_any_follower();
        let stays = !self.is_aborted() && (is_held || is_heard());
        self.0.leaders.set(self.0.leaders.get() - usize::from(!stays));
        stays
    }

    fn keeps_any_follower(&self) -> bool {
        let mut followers = self.0.followers.take();
        followers.retain(AbortSignal::stays_a_follower);
        self.0.followers.replace(followers);
        !self.0.followers.borrow().is_empty()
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
        self.0.fire(reason);
    }
}

#[cfg(test)]
mod tests {
    use super::{AbortSignal, Loop};

    #[test]
    fn a_long_lived_leader_lets_go_of_followers_that_nobody_has() {
        for depth in 1..=3 {
            let lp = Loop::with_manual_clock().unwrap();
            let leader = AbortSignal::new(&lp.callbacks);
            for _ in 0..1000 {
                let last = (0..depth).fold(leader.clone(), |it, _| AbortSignal::any(&lp, [&it]));
                last.remove_listener(last.on_abort(|_, _| {}));
            }
            let kept = leader.0.followers.borrow().len();
            assert!(kept < 10, "{kept} kept at depth {depth}");
        }
    }
}
