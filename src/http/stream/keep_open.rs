//! Keeping a stream open through a drain, until the work that it reports on has ended.

use std::cell::RefCell;

use crate::event_loop::AbortSignal;

/// The signals that a stream waits for before it winds up.
#[derive(Default)]
pub(crate) struct KeepOpen(RefCell<Vec<AbortSignal>>);

impl KeepOpen {
    pub fn until(&self, signal: &AbortSignal) {
        let mut signals = self.0.borrow_mut();
        signals.retain(|earlier| !earlier.is_aborted());
        signals.push(signal.clone());
    }

    /// One that has yet to fire. Ask again when it has.
    pub fn awaited(&self) -> Option<AbortSignal> {
        self.0.borrow().iter().find(|signal| !signal.is_aborted()).cloned()
    }
}
