//! How code with no `&mut Loop` at hand, such as a destructor, leaves work for the loop; and the
//! two phases that do that work.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::{Callback, Handle, Loop};
use crate::trace::Phase;

/// Its cells are borrowed only to push or pop, never while a callback runs.
#[derive(Clone, Default)]
pub(crate) struct Inbox(Rc<Queues>);

#[derive(Default)]
struct Queues {
    callbacks: RefCell<VecDeque<Callback>>,
    flushes: RefCell<VecDeque<Handle>>,
    is_shut: Cell<bool>,
}

impl Inbox {
    /// Runs `callback` in the next close-callbacks phase.
    pub fn defer(&self, callback: impl FnOnce(&mut Loop) + 'static) {
        if !self.0.is_shut.get() {
            self.0.callbacks.borrow_mut().push_back(Box::new(callback));
        }
    }

    /// Calls a source's `on_flush` in the next flush phase.
    pub fn request_flush(&self, source: Handle) {
        self.0.flushes.borrow_mut().push_back(source);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.callbacks.borrow().is_empty() && self.0.flushes.borrow().is_empty()
    }

    pub(super) fn shut(&self) {
        self.0.is_shut.set(true);
        drop(self.0.callbacks.take());
    }
}

impl Loop {
    pub(crate) fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    /// Tells the application of things that have ended: closed servers, aborted signals, released
    /// guards. What these callbacks defer in their turn waits for the next turn.
    pub(super) fn run_close_callbacks(&mut self) {
        let waiting = self.inbox.0.callbacks.borrow().len();
        for _ in 0..waiting {
            let Some(callback) = self.inbox.0.callbacks.borrow_mut().pop_front() else { break };
            self.record_phase(Phase::Close);
            self.protect(callback);
        }
    }

    /// Last before the loop sleeps, so that all that this turn's callbacks have produced for a
    /// socket is one write.
    pub(super) fn flush_writes(&mut self) {
        let waiting = self.inbox.0.flushes.borrow().len();
        for _ in 0..waiting {
            let Some(handle) = self.inbox.0.flushes.borrow_mut().pop_front() else { break };
            self.record_phase(Phase::Flush);
            self.refresh_clock();
            self.dispatch(handle, |source, lp| source.on_flush(lp));
        }
    }
}
