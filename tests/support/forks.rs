//! Keeps child processes from starting while a test has a loop in this process.
//!
//! From its fork to its exec, a child holds a copy of every descriptor of every test. A socket that
//! a test closes in that moment stays open: no FIN is sent, and a listener goes on listening. A test
//! on the manual clock relies on a close taking effect before the next turn.

use std::cell::RefCell;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

static DESCRIPTORS: RwLock<()> = RwLock::new(());

thread_local! {
    /// Each test has a thread of its own, so this is released when the test ends.
    static HELD: RefCell<Option<RwLockReadGuard<'static, ()>>> = const { RefCell::new(None) };
}

/// No other test starts a child from now until this one ends. Call it on the test's own thread.
pub fn hold_off() {
    let hold = || DESCRIPTORS.read().unwrap_or_else(PoisonError::into_inner);
    HELD.with_borrow_mut(|held| _ = held.get_or_insert_with(hold));
}

/// Calls `spawn` once no other test is holding it off.
pub fn when_allowed<T>(spawn: impl FnOnce() -> T) -> T {
    let was_holding = HELD.take().is_some();
    let alone = DESCRIPTORS.write().unwrap_or_else(PoisonError::into_inner);
    let child = spawn();
    drop(alone);
    if was_holding {
        hold_off();
    }
    child
}
