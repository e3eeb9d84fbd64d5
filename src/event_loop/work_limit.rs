//! How long work may go on, for work that has to be stopped from outside, as a child process has.

use std::rc::Rc;
use std::time::Duration;

use super::Loop;
use crate::util::{Key, Moment, Slab};

/// Is called there and then, so it must not call the application.
type Watcher = Rc<dyn Fn(&mut Loop)>;

#[derive(Default)]
pub(super) struct WorkLimit {
    at: Option<Moment>,
    watchers: Slab<Watcher>,
}

impl Loop {
    /// `None` until a shutdown begins. Unlike the drain's time, it also covers work that starts
    /// later, to close a resource for example.
    pub(crate) fn work_time_left(&self) -> Option<Duration> {
        self.work_limit.at.map(|at| at.since(self.clock.read()))
    }

    pub(crate) fn set_work_time_left(&mut self, left: Duration) {
        self.work_limit.at = Some(self.clock.read().after(left));
        let watchers: Vec<_> = self.work_limit.watchers.iter().map(|(_, it)| it.clone()).collect();
        watchers.iter().for_each(|watcher| watcher(self));
    }

    /// Calls `watcher` each time that the limit is set.
    pub(crate) fn watch_work_limit(&mut self, watcher: impl Fn(&mut Loop) + 'static) -> Key {
        self.work_limit.watchers.insert(Rc::new(watcher))
    }

    pub(crate) fn unwatch_work_limit(&mut self, watcher: Key) {
        self.work_limit.watchers.remove(watcher);
    }
}
