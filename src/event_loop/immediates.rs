//! Immediates: callbacks for just after the poll.

use std::mem;

use super::Loop;
use super::handles::{Label, Role, handle_id};
use crate::trace::Phase;

handle_id! {
    /// The id of a callback given to [`Loop::set_immediate`].
    Immediate
}

impl Loop {
    /// Calls `callback` after the next poll for I/O, or after this one if called from it, and
    /// before that turn's timers.
    #[track_caller]
    pub fn set_immediate(&mut self, callback: impl FnOnce(&mut Loop) + 'static) -> Immediate {
        let role = Role::Immediate(Box::new(callback));
        let handle = self.handles.add(Label::here("immediate"), role);
        self.immediates.push(handle);
        Immediate(handle)
    }

    /// Cancels an immediate and drops its callback. Node's name for [`destroy`](Self::destroy).
    pub fn clear_immediate(&mut self, immediate: Immediate) {
        self.destroy(immediate);
    }

    /// An immediate set by an immediate waits a turn, so a chain of them cannot starve I/O.
    pub(super) fn run_immediates(&mut self) {
        for handle in mem::take(&mut self.immediates) {
            self.record_phase(Phase::Immediates);
            if let Some(Role::Immediate(callback)) = self.handles.remove(handle) {
                self.protect(callback);
            }
        }
    }
}
