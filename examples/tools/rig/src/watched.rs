//! A value that one thread changes while others wait for it.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

/// Clones are the same value.
#[derive(Clone, Debug, Default)]
pub struct Watched<T>(Arc<(Mutex<T>, Condvar)>);

impl<T> Watched<T> {
    pub fn get(&self) -> MutexGuard<'_, T> {
        self.0.0.lock().unwrap()
    }

    pub fn update(&self, change: impl FnOnce(&mut T)) {
        change(&mut self.get());
        self.0.1.notify_all();
    }

    /// The value once it is `done`, or as it is after `bound`.
    pub fn wait(&self, bound: Duration, mut done: impl FnMut(&T) -> bool) -> MutexGuard<'_, T> {
        self.0.1.wait_timeout_while(self.get(), bound, |value| !done(value)).unwrap().0
    }
}
