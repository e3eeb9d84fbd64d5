//! Every refused job is counted in the log, and a flood of them takes a line a second.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use super::{PoolError, PoolErrorKind};
use crate::Loop;

const BETWEEN_LINES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Refusals {
    is_holding_back: Cell<bool>,
    /// How many have yet to be logged, and the cause of the last.
    unlogged: RefCell<Option<(u64, PoolError)>>,
}

impl Refusals {
    pub fn note(self: &Rc<Self>, lp: &mut Loop, error: &PoolError) {
        // Whoever fired the signal has no more use for the job.
        if matches!(error.kind(), PoolErrorKind::Aborted(_)) {
            return;
        }
        let earlier = self.unlogged.take().map_or(0, |(count, _)| count);
        self.unlogged.replace(Some((earlier + 1, error.clone())));
        if !self.is_holding_back.get() {
            self.log_and_hold_back(lp);
        }
    }

    fn log_and_hold_back(self: &Rc<Self>, lp: &mut Loop) {
        self.is_holding_back.set(self.log());
        if self.is_holding_back.get() {
            let refusals = self.clone();
            let timer = lp.set_timeout(BETWEEN_LINES, move |lp| refusals.log_and_hold_back(lp));
            lp.unref(timer);
        }
    }

    /// Says whether there was anything to log.
    pub fn log(&self) -> bool {
        let Some((count, error)) = self.unlogged.take() else { return false };
        log::warn!("refused {count} job{}: {error}", if count == 1 { "" } else { "s" });
        true
    }
}

impl Drop for Refusals {
    fn drop(&mut self) {
        self.log();
    }
}
