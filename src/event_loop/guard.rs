//! Guards: work in progress that has no timer or socket of its own to show for it.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use super::handles::{Label, Role};
use super::{Callback, Handle, Inbox, Loop};
use crate::moment::Moment;

/// Stands for work in progress until it is dropped. See [`Loop::guard`].
#[must_use = "the work counts as done once the guard is dropped"]
pub struct Guard {
    handle: Handle,
    inbox: Inbox,
}

impl Drop for Guard {
    fn drop(&mut self) {
        let handle = self.handle;
        self.inbox.defer(move |lp| lp.destroy(handle));
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&self.handle).finish()
    }
}

#[derive(Default)]
pub(super) struct Guards {
    held: usize,
    given_up_at: Option<Moment>,
    waiting: Vec<Callback>,
}

impl Loop {
    /// Marks work that is not a request, such as a job, as in progress.
    ///
    /// The guard keeps the loop alive. A [`Lifecycle`](crate::Lifecycle) also waits for it before
    /// closing resources, and logs `label` if it has to give up.
    pub fn guard(&mut self, label: impl Into<Cow<'static, str>>) -> Guard {
        self.guards.held += 1;
        let handle = self.handles.add(Label::Text(label.into()), Role::Guard);
        Guard { handle, inbox: self.inbox.clone() }
    }

    /// Calls `callback` once, as soon as no [`Guard`] is held.
    pub fn on_guards_released(&mut self, callback: impl FnOnce(&mut Loop) + 'static) {
        self.inbox.defer(|lp| match lp.guards.held {
            0 => callback(lp),
            _ => lp.guards.waiting.push(Box::new(callback)),
        });
    }

    /// How long until a [`Lifecycle`](crate::Lifecycle) gives up on requests and guarded work.
    /// `None` before its shutdown has begun.
    pub fn drain_time_left(&self) -> Option<Duration> {
        self.guards.given_up_at.map(|end| end.since(self.clock.read()))
    }

    pub(crate) fn set_drain_time_left(&mut self, left: Duration) {
        self.guards.given_up_at = Some(self.clock.read().after(left));
    }

    pub(super) fn guard_released(&mut self) {
        self.guards.held -= 1;
        if self.guards.held == 0 {
            for callback in std::mem::take(&mut self.guards.waiting) {
                // Asks again, as a new guard may be taken before the callback's turn comes.
                self.on_guards_released(callback);
            }
        }
    }
}
